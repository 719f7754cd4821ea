"""A slow decoder of columns, written from docs/format-fast.md, against the kernels."""

import struct
from functools import cache, partial
from itertools import accumulate, product
from math import prod

import numpy as np
import pytest

from streamcode.codec.fast import floats
from streamcode.codec.fast.columns import decode_block
from streamcode.codec.fast.ways import CONVERTED, NO_FIXES, STORED
from streamcode.codec.search.fast_columns import encode_block
from streamcode.codec.versions import WRITTEN
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError
from tests.codec.fast import cases

F = np.float32
HEADS = [*range(16), *range(4, 8), *range(4, 8), *[0] * 6]
EXTRAS = [0] * 16 + [2] * 4 + [3] * 4 + [7, 9, 12, 16, 22, 32]
RINGS = [(0, 0, 8), (1, 4, 8), (3, 2, 4), (5, 1, 2), *((extra, 0, 1) for extra in (7, 9, 12, 16, 22, 32))]
CELLS = [
    (extra, *heads)
    for extra, low, end in RINGS
    for heads in product(range(end), repeat=2)
    if max(heads) >= low
]


def unzigzag(z):
    return (z >> 1) ^ -(z & 1)


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def signed(cursor):
    return unzigzag(cursor.varint())


def size_of(value, hill, unshifted):
    scale = (9 + 2 * (hill % 4)) * 2 ** (hill // 4) / 256 * 1.125
    return ((value + 1) // 2 if hill < unshifted else value + 0.5) / scale


def mass_of(base, power):
    return int(prod([base] * power) * 2**30)


def slots_of(hill, power):
    mass = [0] * 30
    for value in range(128):
        size, token = (
            size_of(value, hill, 28),
            next(t for t in range(30) if (HEADS[t] + 1) << EXTRAS[t] > value),
        )
        mass[token] += mass_of(1 / (1 + size * size / (2 * power - 1)), power)
    slots = [1 + each * 2018 // sum(mass) for each in mass]
    return [2048 - sum(slots[1:]), *slots[1:]]


class Reader:
    """The words of a signal, and the means that choose its hills."""

    def __init__(self, raw, words, unshifted, width):
        self.raw, self.words = (
            np.frombuffer(raw, "<u4").astype(np.int64),
            iter(np.frombuffer(words, "<u2").tolist()),
        )
        self.unshifted, self.means = unshifted, np.full((2, 16), 2**width, F)
        self.choose_hills()

    def choose_hills(self):
        code = np.clip(((self.means[0] + self.means[1]).view(np.int32) >> 21) - 492, 0, 143)
        self.hill = np.minimum(code, self.unshifted + code % 4)
        self.shift = np.maximum(code - (self.unshifted - 4), 0) >> 2

    def refill(self, states, low):
        return np.array([state << 16 | next(self.words) if state < low else state for state in states])

    def take(self, length):
        taken, self.raw = self.raw % 2**length, self.refill(self.raw >> length, 2**16)
        return taken


def inverse(value):
    return (0x7EF311C7 - value.view(np.int32)).view(F)


def bounded(value):
    return np.clip(value, -(2**30), 2**30)


def lattice(data, settings, given):
    """Yields each step and its error."""
    order, linked, memory, rests, eager, quick, slow, width, power = settings
    reader, keep, rates = (
        Reader(data[64:128], data[128:], 28, width),
        1 - 2**-memory,
        F([[2**-quick], [2**-slow]]),
    )
    (centre, link, link_energy), (k, energy, delayed) = np.zeros((3, 16), F), np.zeros((3, order, 16), F)
    coded = np.frombuffer(data[:64], "<u4").astype(np.int64)
    all_edges = np.array([[0, *accumulate(slots_of(hill, power))] for hill in range(32)])
    for t, g in enumerate(F(given) * linked):
        edges = all_edges[reader.hill]
        token = (edges <= coded[:, None] % 2048).sum(axis=1) - 1
        first, end = edges[range(16), token], edges[range(16), token + 1]
        coded = reader.refill((end - first) * (coded >> 11) + coded % 2048 - first, 2**15)
        length = np.minimum(reader.shift + np.take(EXTRAS, token), 32)
        low, high = reader.take(np.minimum(length, 16)), reader.take(np.maximum(length - 16, 0))
        error = unzigzag(np.take(HEADS, token) << length | high << 16 | low).astype(np.int32)
        reader.choose_hills()
        reader.means = reader.means * (1 - rates) + (abs(F(error)) + 1 / 32) * rates
        step = error + np.int32(bounded(centre + link * g) + 12582912 - 12582912)
        link_energy = link_energy * keep + (g * g + 0.125)
        link = link + (F(step) - centre - link * g) * g * inverse(link_energy)
        f, b, centre = F(step), F(step), F(0)
        for m, d in enumerate(delayed.copy()):
            next_f, next_b = f - k[m] * d, d - k[m] * f
            if t < 16 * eager or t % 2**rests == 0:
                energy[m] = energy[m] * keep + (f * f + (d * d + 0.125))
                k[m] += (next_f * d + next_b * f) * inverse(energy[m])
            delayed[m], centre, f, b = b, centre + k[m] * b, next_f, next_b
        yield step, error
    assert (set(coded), set(reader.raw), list(reader.words)) == ({2**15}, {2**16}, [])


@cache
def cell_of(a, b):
    return next(at for at, (extra, *heads) in enumerate(CELLS) if heads == [a >> extra, b >> extra])


@cache
def states_of(hill):
    """The rank, the extra bits and both heads of each state."""
    mass, sizes = [0] * 133, [size_of(value, hill, 24) for value in range(64)]
    for (a, x), (b, y) in product(enumerate(sizes), repeat=2):
        mass[cell_of(a, b)] += mass_of(1 / (1 + (x * x + y * y) / 10), 6)
    excess = list(accumulate(max(each * 2048 - sum(mass), 0) for each in mass))
    slots = 1 + np.diff([0, *((each * 1915 + excess[-1] // 2) // excess[-1] for each in excess)])
    keyed = sorted(
        ((2 * i + 1) * 2**24 // n, cell, n + i) for cell, n in enumerate(slots.tolist()) for i in range(n)
    )
    return [(rank, *CELLS[cell]) for _, cell, rank in keyed]


def read_pair(reader, state):
    entries = np.array(
        [states_of(hill)[each] for hill, each in zip(reader.hill.tolist(), state, strict=True)]
    ).T
    rank, length, heads, i = entries[0], reader.shift + entries[1], entries[2:], np.array([[0], [1]])
    taken, near = 11 - np.log2(rank).astype(int), np.minimum(length, 10)
    field = sum(reader.take(np.clip(taken + 2 * near - start, 0, 16)) << start for start in (0, 16))
    state[:] = (rank << taken) - 2048 + field % 2**taken
    z = heads << np.minimum(length, 31) | (field >> taken + i * near) % 2**near
    for done in (10, 18, 26):
        more = np.clip(length - done, 0, 8)
        z |= (reader.take(2 * more) >> i * more) % 2**more << done
    return unzigzag(z % 2**32).astype(np.int32)


def fitted(data, settings, given, codes, span):
    """Yields each step and its error."""
    linked, fineness, width = settings
    reader, weights = Reader(data[:64], data[96:], 24, width), np.zeros((32, *codes.shape[1:]), F)
    for m, u in enumerate(F(codes) * 2.0**-fineness):
        k = u * (2 - abs(u))
        weights[:m], weights[m] = weights[:m] - k * weights[:m][::-1], k
    state, (link, energy) = np.frombuffer(data[64:96], "<u2") & 2047, np.zeros((2, 16), F)
    s = np.zeros((len(given) + 34, 16), F)
    for t in range(0, len(given), 2):
        errors, g, w = (
            read_pair(reader, state),
            F(given[t : t + 2]) * linked,
            weights[..., t // 2 // span],
        )
        reader.choose_hills()
        size = abs(F(errors[0])) + abs(F(errors[1])) + 1 / 16
        reader.means = reader.means * F([[3 / 4], [15 / 16]]) + size * F([[1 / 8], [1 / 32]])
        centres = link * g
        for i, j in product(range(2), range(0, -(-len(codes) // 4) * 4, 2)):
            centres[i] += w[j] * s[t + i - 1 - j] + w[j + 1] * s[t + i - 2 - j]
        for i, error in enumerate(errors):
            s[t + i] = step = error + np.int32(np.rint(bounded(centres[i] + w[0] * s[t])))
            yield step, error
        energy = energy * (127 / 128) + (g[0] * g[0] + g[1] * g[1] + 1 / 4)
        link = link + (F(errors[0]) * g[0] + F(errors[1]) * g[1]) * inverse(energy)
    assert (set(state), set(reader.raw), list(reader.words)) == ({0}, {2**16}, [])


def signal(cursor, way, rows, earlier, ways):
    samples, model = -(-rows // 16), lattice
    if way == 9:
        samples, order, span = samples | 1, cursor.varint(), cursor.varint()
        shape = order, 16, -(-(samples // 2) // span)
        model = partial(
            fitted, codes=np.reshape(column(cursor, int(np.prod(shape)), ways, "<i2"), shape), span=span
        )
    base, spacing, settings, mask = (
        signed(cursor),
        signed(cursor),
        cursor.take(3 if way == 9 else 9),
        cursor.varint(),
    )
    weights = [signed(cursor) for _ in earlier[:16] if mask]
    firsts, given = (
        [signed(cursor) for _ in range(16)],
        earlier[0][1] if earlier else np.zeros((samples - 1, 16)),
    )
    steps, errors = zip(*model(cursor.sized(), settings, given), strict=True)
    xs = np.cumsum([firsts, *steps], axis=0)
    mixed = sum(weight * np.int64(indices) for weight, (indices, _) in zip(weights, earlier, strict=False))
    earlier.insert(0, (np.int32(xs + (mask >> np.arange(16) & 1) * (512 + mixed >> 10)), errors))
    values = np.empty(rows, np.int64)
    values[np.arange(samples)[:, None] + np.arange(16) * (rows - samples) // 15] = earlier[0][0]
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
        ("bursts", {9}),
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
    head = struct.pack("<BBBdB", 0, CONVERTED, floats.DIGITS, scale, STORED)
    decode_block(head + indices.tobytes() + NO_FIXES, [out := np.empty(len(indices))], WRITTEN)
    assert out.tobytes() == np.array(expected).tobytes()


def products(conversion, scale, offset, indices, fixes, dtype):
    head = struct.pack("<BBBddB", 0, CONVERTED, conversion, scale, offset, STORED)
    payload = head + indices.tobytes() + bytes([STORED]) + fixes.tobytes() + bytes([STORED])
    decode_block(payload, [out := np.empty(len(indices), dtype)], WRITTEN)
    return out


@pytest.mark.parametrize(("conversion", "dtype"), [(6, "f8"), (7, "f8"), (7, "f4")])
def test_the_page_describes_products(conversion, dtype):
    random = np.random.default_rng(0)
    indices = random.integers(-(2**63), 2**63, 999) >> random.integers(0, 64, 999)
    fixes, values = random.integers(-127, 128, 999).astype(np.int8), indices.astype(float) * np.pi - 0.3
    if conversion == 7:
        values = values.astype(F).astype(float)
    expected = (values.view(np.int64) + (np.int64(fixes) << 29 * (conversion == 7))).view(float).astype(dtype)
    assert products(conversion, np.pi, -0.3, indices, fixes, dtype).tobytes() == expected.tobytes()


@pytest.mark.parametrize("fields", [(8, 1, 0), (6, 0, 0), (6, 1e101, 0), (7, np.nan, 0), (7, 1, np.inf)])
def test_a_product_out_of_range_is_refused(fields):
    with pytest.raises(DamagedError, match="out of range"):
        products(*fields, np.arange(9), np.zeros(9, np.int8), "f8")
