"""Codes which slot or label comes next, with a first-order Markov model and run lengths.

This is how optional fields, arrays, unions and the order of a long table's sensors are all coded. What
followed last time is guessed, or the exception that ended the last run if this run is as long. Where guesses
keep failing, the successor is coded outright, in the context of what it follows.
"""

import numpy as np

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import HEAD, CoderState, Source, Successor
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import EXACTLY, code_given, flag, rare_flag
from streamcode.codec.records.limits import MAX_MODELS, MAX_SERIES, MAX_SLOTS
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.spellings import unzigzag, zigzag
from streamcode.codec.records.tables import add, find
from streamcode.codec.records.tokens import Row, Tokens
from streamcode.kernels.jit import inline, noinline

# These are heuristics, which the format fixes.
_MISS, _DOUBTFUL, _MOST_DOUBT = 16, 32, 64  # a right guess takes 1 from the doubt
_NEAR = 8  # a label at most so far after the last is in order
_FEW_LABELS = 32


@inline
def code_steady(state: CoderState, data: Data, row: Row, tokens: Tokens) -> bool:
    """Code whether each of a record's slots that has had just one successor has that again."""
    steady, place = True, 0
    for at in range(row.token, row.token if state.coder.decoding else row.end):
        general, place = state.successors[np.uint64(place)], tokens[np.uint64(at)].slot
        steady &= general.branches | (general.next == place)
    return flag(state, data, HEAD, symbols.FOLLOWS + 2, steady)


@inline
def code_slot(state: CoderState, data: Data, source: int, place: int, following: int, steady: bool) -> int:
    """Code the slot `following` the one at `place`, in a record or scope of `source`, and return it."""
    general = state.successors[np.uint64(place)]
    if general.next > 0 and not general.branches:
        if steady or rare_flag(state, data, HEAD, symbols.FOLLOWS, following == general.next):
            return int(general.next)
        general.run = 1 << 20
    return _code_branch(state, data, source, place, following)


@noinline
def _code_branch(state: CoderState, data: Data, source: int, place: int, following: int) -> int:
    general, field, fresh = state.successors[place], wide(state.slots[place].field), state.slots_used + 1
    own, index, number = general, state.branch_index, -1
    if general.branches:
        number = find(index, source * MAX_SLOTS + place)
        if number < 0 and index.count < MAX_MODELS:
            number = add(index, source * MAX_SLOTS + place)
            state.branches[number] = general
        if number >= 0:
            own = state.branches[number]
    guess = _guess(own) if general.next else fresh
    if general.next == 0:
        hit = rare_flag(state, data, HEAD, symbols.FOLLOWS + 1, following == guess)
    else:
        hit = general.branches and _code_guess(
            state, data, field, symbols.FOLLOWS, general, following == guess
        )
    if hit:
        following = guess
    else:
        symbol = following * (following != fresh)
        following = code_given(state, data, symbols.NEXT, field, place, symbol, EXACTLY) or fresh
    if following >= state.slot_count:
        state.failed = True
        return 0
    state.slots_used = max(state.slots_used, following)
    if number >= 0:
        _learn(own, following)
    general.branches = general.next > 0
    _judge(general, following == guess)
    _learn(general, following)
    return following


@noinline
def code_label(state: CoderState, data: Data, field: int, parent: Source, label: int) -> int:
    """Code the `label` of a scope within the source `parent`, and return it. Labels count from 1."""
    last, fresh, entry = wide(parent.label), state.label_count + 1, state.fields[field]
    successor = state.labels[last]
    guess = _guess(successor) if successor.next else last + 1
    if _code_guess(state, data, field, symbols.LABEL_FOLLOWS, successor, label == guess):
        label = guess
    elif entry.order > 0:
        symbol = (zigzag(label - last) + 1) * (label != fresh)
        symbol = code_given(state, data, symbols.LABEL, field, last, symbol, EXACTLY)
        label = last + unzigzag(symbol - 1) if symbol else fresh
    else:
        detail = last if fresh <= _FEW_LABELS else -1
        label = (
            code_given(state, data, symbols.SOURCE, field, detail, label * (label != fresh), EXACTLY) or fresh
        )
    if not 0 < label <= min(fresh, MAX_SERIES):
        state.failed = True
        return 0
    state.label_count += label == fresh
    entry.order = max(-16, min(entry.order + (1 if 0 < label - last <= _NEAR else -2), 16))
    _judge(successor, label == guess)
    _learn(successor, label)
    parent.label, state.wrapped = label, label <= last
    return label


@inline
def _code_guess(
    state: CoderState, data: Data, field: int, which: int, successor: Successor, hit: bool
) -> bool:
    if successor.doubt > _DOUBTFUL:
        return False
    context = 3 if successor.next == 0 else (successor.doubt + _MISS - 1) // _MISS
    return rare_flag(state, data, field, which + context, hit)


@inline
def _guess(successor: Successor) -> int:
    return int(wide(successor.other if successor.run == successor.span else successor.next))


@inline
def _judge(successor: Successor, right: bool) -> None:
    successor.doubt = max(successor.doubt - 1, 0) if right else min(successor.doubt + _MISS, _MOST_DOUBT)


@inline
def _learn(successor: Successor, following: int) -> None:
    if successor.next == 0 or following == successor.next:
        successor.next, successor.run = following, min(successor.run + 1, 1 << 30)
    elif following == successor.other and successor.run == 0:
        successor.next, successor.other, successor.run, successor.span = following, successor.next, 2, 0
    else:
        successor.other, successor.span, successor.run = following, successor.run, 0
