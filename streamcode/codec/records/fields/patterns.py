"""Codes a new text as its field's last new text with other runs of hexadecimal or decimal digits.

So a UUID costs its random bits, and `order-1041` a step from `order-1040`. A run's first fresh digit is
learnt, which makes a UUID's version and variant free. Both directions keep the last text; only encoders plan
runs.
"""

import numpy as np

from streamcode.codec.entropy.rangecoder import Data, code_bits
from streamcode.codec.records.coder_state import CoderState, Field, Pattern
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import EXACTLY, ROUGHLY, code_given, code_tree
from streamcode.codec.records.limits import MAX_PATTERN_BYTES, MAX_PATTERN_RUNS, MAX_PATTERNS
from streamcode.codec.records.memory import copy, equal, peek
from streamcode.codec.records.syntaxes.chars import ZERO, is_digit, put, put_digits, read_digits
from streamcode.codec.records.syntaxes.decimals import count_digits
from streamcode.codec.records.syntaxes.spellings import unzigzag, zigzag
from streamcode.codec.records.tokens import Text
from streamcode.kernels.jit import inline, noinline

# A run's plan is its mode, plus 4 times the digits that it keeps, plus 4096 times its growth in zigzag.
_SAME, _STEP, _LOWER, _UPPER = range(4)
_KEPT_AT, _KEPT, _GROWTH_AT = 2, 1023, 12
_LEAST_KEPT = 3  # fewer digits agree by chance
_LEAST_WORD = 4  # letters that make a run without a decimal digit
_MAX_DECIMALS = 18
_PLAN, _MISS, _USUAL, _FIRST = range(4)  # what is coded of a run

_LOWER_CASE, _UPPER_CASE, _NOT_HEX = 16, 32, 64
_NIBBLES = np.full(256, _NOT_HEX, np.int64)
_NIBBLES[list(b"0123456789abcdefABCDEF")] = [*range(10), *range(26, 32), *range(42, 48)]
_SPELT = np.frombuffer(b"0123456789abcdef0123456789ABCDEF", np.uint8).copy()


@inline
def _nibble(text: Text, at: int) -> int:
    return int(_NIBBLES[np.uint64(peek(text, at))])


@inline
def _hex_end(text: Text, at: int, end: int) -> int:
    while at < end and _nibble(text, at) != _NOT_HEX:
        at += 1
    return at


@inline
def _next_run(pattern: Pattern, at: int, index: int) -> tuple[int, int]:
    """Return where run number `index` starts and stops, from `at` on. Past the last, both are the end."""
    while at < pattern.length and index < MAX_PATTERN_RUNS:
        stop = _hex_end(pattern.text, at, pattern.length)
        if stop - at >= _LEAST_WORD:
            return at, stop
        for place in range(at, stop):
            if is_digit(peek(pattern.text, place)):
                return at, stop
        at = stop + 1
    return pattern.length, pattern.length


@inline
def _counter(pattern: Pattern, start: int, stop: int) -> tuple[int, int, int]:
    """Return where the decimal digits that end a run start, their number, and the width it is padded to."""
    at = stop
    while at > max(start, stop - _MAX_DECIMALS) and is_digit(peek(pattern.text, at - 1)):
        at -= 1
    return at, read_digits(pattern.text, at, stop - at), stop - at if peek(pattern.text, at) == ZERO else 1


@noinline
def keep_pattern(state: CoderState, field: Field, text: Text, start: int, length: int) -> None:
    """Make a new text the pattern of its `field`."""
    if length > MAX_PATTERN_BYTES or (field.pattern == 0 and state.pattern_count == MAX_PATTERNS):
        return
    if field.pattern == 0:
        state.pattern_count += 1
        field.pattern = state.pattern_count
    pattern = state.patterns[field.pattern]
    copy(pattern.text, 0, text, start, length)
    pattern.length = length


@noinline
def plan_runs(state: CoderState, pattern: Pattern, text: Text, at: int, end: int) -> bool:
    """Say whether `text[at:end]` fits `pattern`, and if so leave a plan for each run in the state."""
    if end - at > MAX_PATTERN_BYTES:
        return False
    done = index = 0
    while True:
        start, stop = _next_run(pattern, done, index)
        if at + start - done > end or not equal(pattern.text, done, text, at, start - done):
            return False
        at += start - done
        if start == stop:
            return at == end
        last = _hex_end(text, at, end)
        state.run_plans[index] = _plan_run(state, pattern, index, start, stop, text, at, last)
        if state.run_plans[index] < 0:
            return False
        done, at, index = stop, last, index + 1


@inline
def _plan_run(
    state: CoderState, pattern: Pattern, index: int, start: int, stop: int, text: Text, at: int, end: int
) -> int:
    kept = 0
    while kept < min(stop - start, end - at) and peek(pattern.text, start + kept) == peek(text, at + kept):
        kept += 1
    if kept == stop - start == end - at:
        return _SAME
    if not pattern.lettered >> index & 1:
        first, old, width = _counter(pattern, start, stop)
        count = end - at - (first - start)
        if first < stop and kept >= first - start and 0 < count <= _MAX_DECIMALS:
            new = read_digits(text, end - count, count)
            if new >= 0 and count == max(count_digits(new), width):
                state.run_steps[index] = zigzag(new - old)
                return _STEP
    kept, cases = min(kept, _KEPT) * (kept >= _LEAST_KEPT), 0
    for place in range(at + kept, end):
        cases |= _nibble(text, place) & (_LOWER_CASE | _UPPER_CASE)
    if cases == _LOWER_CASE | _UPPER_CASE or at == end:
        return -1
    pattern.lettered |= (cases > 0) << index
    upper = cases == _UPPER_CASE or (cases == 0 and pattern.plans[index] & 3 == _UPPER)
    return _LOWER + upper | kept << _KEPT_AT | zigzag(end - at - stop + start) << _GROWTH_AT


@noinline
def code_runs(state: CoderState, data: Data, field: int, text: Text, at: int) -> int:
    """Code the text at `at` as `plan_runs` planned, and return its end. A decoder writes it there."""
    pattern, decoding = state.patterns[state.fields[field].pattern], state.coder.decoding
    done, index, limit = 0, 0, at + MAX_PATTERN_BYTES
    while True:
        start, stop = _next_run(pattern, done, index)
        plan = _code_plan(state, data, field, pattern, index) if start < stop else _SAME
        mode, kept, number = plan & 3, plan >> _KEPT_AT & _KEPT, 0
        fresh = stop - start + unzigzag(plan >> _GROWTH_AT) - kept
        if mode == _SAME:
            kept, fresh = stop - start, 0
        elif mode == _STEP:
            first, number, width = _counter(pattern, start, stop)
            step = state.run_steps[index]
            number += unzigzag(code_given(state, data, symbols.RUN, field, 4 * index + _MISS, step, ROUGHLY))
            kept, fresh = first - start, max(count_digits(number), width)
        kept += start - done
        if done + kept > stop or not 0 <= fresh <= limit - at - kept:
            state.failed = True
            return at
        if decoding:
            copy(text, at, pattern.text, done, kept)
        if mode >= _LOWER:
            _code_digits(state, data, field, index, text, at + kept, at + kept + fresh, mode == _UPPER)
        elif mode == _STEP and decoding:
            put_digits(text, at + kept, number, fresh)
        done, at, index = stop, at + kept + fresh, index + 1
        if start == stop:
            return at


@inline
def _code_plan(state: CoderState, data: Data, field: int, pattern: Pattern, index: int) -> int:
    plan: int = state.run_plans[index]
    if not code_tree(
        state, data, symbols.RUN, field, 4 * index + _USUAL, int(plan == pattern.plans[index]), 1
    ):
        pattern.plans[index] = code_given(state, data, symbols.RUN, field, 4 * index + _PLAN, plan, EXACTLY)
    return int(pattern.plans[index])


@inline
def _code_digits(
    state: CoderState, data: Data, field: int, index: int, text: Text, at: int, end: int, upper: bool
) -> None:
    first = at
    while at < end:
        count, number = 1 if at == first else min(end - at, 8), 0
        if not state.coder.decoding:
            for place in range(at, at + count):
                number = number << 4 | _nibble(text, place) & 15
        if at == first:
            number = code_tree(state, data, symbols.RUN, field, 4 * index + _FIRST, number, 4)
        else:
            number = code_bits(state.coder, data, number, 4 * count)
        if state.coder.decoding:
            for place in range(count):
                put(text, at + place, _SPELT[16 * upper + (number >> 4 * (count - 1 - place) & 15)])
        at += count
