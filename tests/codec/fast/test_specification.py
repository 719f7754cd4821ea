"""A slow decoder of columns, written from docs/format-fast.md, against the kernels."""

from itertools import accumulate

import numpy as np
import pytest

from streamcode.codec.fast import floats
from streamcode.codec.search.fast_columns import encode_block
from streamcode.codec.wire import Cursor
from tests.codec.fast import cases

F = np.float32
HEADS = [*range(16), *range(4, 8), *range(4, 8), *[0] * 6]
EXTRAS = [0] * 16 + [2] * 4 + [3] * 4 + [7, 9, 12, 16, 22, 32]


def unzigzag(z):
    return (z >> 1) ^ -(z & 1)


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def signed(cursor):
    return unzigzag(cursor.varint())


def slots_of(hill, power):
    scale, mass = (9 + 2 * (hill % 4)) * 2 ** (hill // 4) / 256 * 1.125, [0] * 30
    for value in range(128):
        ratio, height = ((value + 1) // 2 if hill < 28 else value + 0.5) / scale, 1.0
        for _ in range(power):
            height *= 1 / (1 + ratio * ratio / (2 * power - 1))
        mass[next(t for t in range(30) if (HEADS[t] + 1) << EXTRAS[t] > value)] += int(height * 2**30)
    slots = [1 + each * 2018 // sum(mass) for each in mass]
    return [2048 - sum(slots[1:]), *slots[1:]]


class Reader:
    def __init__(self, data, power, paired):
        start = 128 + 64 * paired
        self.coded, self.raw, *self.waiting = (
            np.frombuffer(data[:start], "<u4").astype(np.int64).reshape(-1, 16)
        )
        self.words = iter(np.frombuffer(data[start:], "<u2").tolist())
        self.edges = np.array([[0, *accumulate(slots_of(hill, power))] for hill in range(32)])

    def refill(self, states, low):
        return np.array([state << 16 | next(self.words) if state < low else state for state in states])

    def bits(self, length):
        taken, self.raw = self.raw % 2**length, self.refill(self.raw >> length, 2**16)
        return taken

    def read(self, width_code):
        edges, shift = (
            self.edges[np.minimum(width_code, 28 + width_code % 4)],
            (np.maximum(width_code, 24) - 24) >> 2,
        )
        token = (edges <= self.coded[:, None] % 2048).sum(axis=1) - 1
        first, end = edges[range(16), token], edges[range(16), token + 1]
        self.coded = self.refill((end - first) * (self.coded >> 11) + self.coded % 2048 - first, 2**15)
        self.coded, *self.waiting = *self.waiting, self.coded
        length = np.minimum(shift + np.take(EXTRAS, token), 32)
        low, high = self.bits(np.minimum(length, 16)), self.bits(np.maximum(length - 16, 0))
        return unzigzag(np.take(HEADS, token) << length | high << 16 | low).astype(np.int32)


def inverse(value):
    return (0x7EF311C7 - value.view(np.int32)).view(F)


class Lattice:
    def __init__(self, order, keep, rests, eager):
        self.keep, self.rests, self.eager = keep, rests, eager
        self.k, self.energy, self.delayed = np.zeros((3, order, 16), F)

    def centre(self, t, step):
        """The centre of step `t + 1`."""
        f, b, centre, k = F(step), F(step), F(0), self.k
        for m, d in enumerate(self.delayed.copy()):
            next_f, next_b = f - k[m] * d, d - k[m] * f
            if t < 16 * self.eager or t % 2**self.rests == 0:
                self.energy[m] = self.energy[m] * self.keep + (f * f + (d * d + 0.125))
                k[m] += (next_f * d + next_b * f) * inverse(self.energy[m])
            self.delayed[m], centre, f, b = b, centre + k[m] * b, next_f, next_b
        return centre


class Filter:
    def __init__(self, codes, span, fineness):
        self.span, self.latest = span, np.zeros((32, 16), F)
        self.w = np.zeros((32, 16, codes.shape[2] + 1), F)
        for m, u in enumerate(F(codes) * 2.0**-fineness):
            k, w = u * (2 - abs(u)), self.w[:, :, :-1]
            w[:m], w[m] = w[:m] - k * w[:m][::-1], k
        self.taps = -(-len(codes) // 4) * 4

    def centre(self, t, step):
        self.latest = np.vstack([F(step), self.latest[:-1]])
        p, centre = self.w[:, :, (t + 1) // self.span] * self.latest, F(0)
        for j in range(self.taps - 4, -1, -4):
            centre = ((centre + (p[j + 3] + p[j + 2])) + p[j + 1]) + p[j]
        return centre


def signal(cursor, way, rows, earlier, ways):
    steps = -(-rows // 16)
    if way == 9:
        order, span = cursor.varint(), cursor.varint()
        shape = order, 16, -(-(steps - 1) // span)
        codes = np.reshape(column(cursor, int(np.prod(shape)), ways, "<i2"), shape)
    base, spacing = signed(cursor), signed(cursor)
    if way == 9:
        (linked, paired, fineness, width, power), (memory, quick, slow) = cursor.take(5), (8, 3, 5)
        predictor = Filter(codes, span, fineness)
    else:
        (order, linked, memory, rests, eager, quick, slow, width, power), paired = cursor.take(9), 0
        predictor = Lattice(order, 1 - 2**-memory, rests, eager)
    mask = cursor.varint()
    weights = [signed(cursor) for _ in earlier[:16] if mask]
    xs, errors = [np.array([signed(cursor) for _ in range(16)], np.int32)], []
    reader, keep, rates = Reader(cursor.sized(), power, paired), 1 - 2**-memory, F([[2**-quick], [2**-slow]])
    (centre, link, link_energy), means, width_codes = np.zeros((3, 16), F), np.full((2, 16), 2**width, F), []
    for t in range(steps - 1):
        width_codes.append(np.clip(((means[0] + means[1]).view(np.int32) >> 21) - 492, 0, 143))
        errors.append(reader.read(width_codes[max(t - 1, 0)]))
        means = means * (1 - rates) + (abs(F(errors[t])) + 1 / 32) * rates
        g = F(earlier[0][1][t] if linked else np.zeros(16))
        step = errors[t] + np.int32(np.clip(centre + link * g, -(2**30), 2**30) + 12582912 - 12582912)
        xs.append(xs[t] + step)
        link_energy = link_energy * keep + (g * g + 0.125)
        link = link + (F(step) - centre - link * g) * g * inverse(link_energy)
        centre = predictor.centre(t, step)
    assert set(np.ravel([reader.coded, *reader.waiting])) == {2**15}
    assert (set(reader.raw), list(reader.words)) == ({2**16}, [])
    mixed = sum(weight * np.int64(indices) for weight, (indices, _) in zip(weights, earlier, strict=False))
    earlier.insert(0, (np.int32(xs + (mask >> np.arange(16) & 1) * (512 + mixed >> 10)), errors))
    values = np.empty(rows, np.int64)
    values[np.arange(steps)[:, None] + np.arange(16) * (rows - steps) // 15] = earlier[0][0]
    return (base + spacing * values).tolist()


def bins(cursor, rows):
    digits, at = "".join(f"{byte:08b}"[::-1] for byte in cursor.rest()), 0

    def bits(length):
        nonlocal at
        at += length
        return int(digits[at - length : at][::-1] or "0", 2)

    def zeros():
        return next(count for count in range(8) if bits(1))

    def number():
        count = zeros()
        length = 2**count + bits(count) - 1
        return length and 2 ** (length - 1) + bits(length - 1)

    zeros()
    order, state_bits, spacing = number(), number(), number()
    numbers, size = [unzigzag(number()) for _ in range(order)], 2**state_bits
    lower, length, owners, state, found = unzigzag(number()), 0, {}, 0, []
    for owner in range(number()):
        lower, length, weight = (
            lower + spacing * unzigzag(number()),
            length + unzigzag(number()),
            number() + 1,
        )
        found.append([lower, length, weight])
        lower += spacing * 2 ** (length % 64)
        for _ in range(weight):
            owners[state], state = owner, (state + (5 * size // 8 | 1)) % size
    ranks = []
    for state in range(size):
        ranks.append(found[owners[state]][2])
        found[owners[state]][2] += 1
    states = [bits(state_bits) for _ in range(4)]
    for place in range(rows - order):
        (lower, length, _), rank = found[owners[states[place % 4]]], ranks[states[place % 4]]
        taken = state_bits + 1 - rank.bit_length()
        states[place % 4] = (rank << taken) - size + bits(taken)
        numbers.append(lower + spacing * bits(length))
    assert (states, at % 8) == ([0] * 4, 0)
    cursor.take(at // 8)
    for first in range(order - 1, -1, -1):
        numbers[first:] = accumulate(numbers[first:])
    return list(map(wrap, numbers))


def runs(cursor, rows, ways, dtype):
    expectation, start = cursor.varint(), signed(cursor)
    step, count, values = signed(cursor) if expectation == 2 else 0, cursor.varint(), [start]
    lengths = column(cursor, count, ways) if count else []
    others = column(cursor, count, ways, "<i8" if expectation == 2 else dtype) if count else []
    for length, other in zip([*lengths, rows - sum(lengths) - count], [*others, 0], strict=True):
        for _ in range(length):
            values.append(values[-1] + step if expectation else start)
        values.append(values[-1] + other if expectation == 2 else other)
    ways.add((8, expectation))
    return values[1:-1]


def column(cursor, rows, ways, dtype="<i8", earlier=None):
    """Decode a column, and add the ways that it took to `ways`."""
    ways.add(way := cursor.varint())
    if way == 0:
        return np.frombuffer(cursor.take(rows * np.dtype(dtype).itemsize), dtype).tolist()
    if way == 1:
        return [signed(cursor)] * rows
    if way == 4:
        values = column(cursor, cursor.varint(), ways, dtype)
        return [values[rank] for rank in column(cursor, rows, ways, "<i4", earlier)]
    if way in (3, 9):
        return signal(cursor, way, rows, [] if earlier is None else earlier, ways)
    return bins(cursor, rows) if way == 7 else runs(cursor, rows, ways, dtype)


def ways_of(payload, block):
    cursor, earlier, ways = Cursor(payload, 1), [], set()
    for line in block.T:
        assert np.array_equal(
            np.array(column(cursor, len(line), ways, line.dtype, earlier)).astype(line.dtype), line
        )
    assert not cursor.rest()
    return ways


@pytest.mark.parametrize(
    ("name", "ways"),
    [
        ("leads", {9}),
        ("tones", {9}),
        ("spells", {(8, 0), (8, 1), (8, 2)}),
        ("counts", {7}),
        ("states", {1, 4}),
    ],
)
def test_the_page_describes_what_the_encoder_writes(name, ways):
    block = cases.blocks()[name]
    assert ways_of(encode_block(block.T), block) >= ways


def test_the_page_describes_the_lattice_of_version_1():
    assert ways_of(*cases.released("fast-mixes")) == {3}


@pytest.mark.parametrize("scale", [1.0, 7.5, 1e6, 123456789012345.0, 1e15])
def test_the_page_describes_counts_of_digits(scale):
    least, random = int(scale), np.random.default_rng(0)
    edges = [9 * least * decade + step for decade in (0, 1, 21, 22, 23, 500) for step in (-1, 0, 1, 2)]
    wild = random.integers(-(2**63), 2**63, 999) >> random.integers(0, 64, 999)
    indices = np.array([*edges, 2**52, 2**52 + 1, -(2**63), *np.sort(abs(wild)), *wild])
    expected = []
    for i in indices.tolist():
        d, m = divmod((abs(i) - 1) % 2**62, 9 * least)
        expected.append(float(((i > 0) - (i < 0)) * (m + least)) / float(10 ** max(22 - d, 0)))
    floats.join(indices, np.zeros(len(indices), np.int8), floats.DIGITS, scale)
    assert indices.tobytes() == np.array(expected).tobytes()
