"""A slow decoder of signals, written from docs/format-fast.md, against the kernels."""

from itertools import accumulate

import numpy as np

from streamcode.codec.search.fast_columns import encode_block
from streamcode.codec.wire import Cursor
from tests.codec.fast.cases import walk

F = np.float32
HEADS = [*range(16), *range(4, 8), *range(4, 8), *[0] * 6]
EXTRAS = [0] * 16 + [2] * 4 + [3] * 4 + [7, 9, 12, 16, 22, 32]


def unzigzag(z):
    return (z >> 1) ^ -(z & 1)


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
    def __init__(self, data, power):
        self.coded, self.raw = np.frombuffer(data[:128], "<u4").astype(np.int64).reshape(2, 16)
        self.words = iter(np.frombuffer(data[128:], "<u2").tolist())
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
        length = np.minimum(shift + np.take(EXTRAS, token), 32)
        low, high = self.bits(np.minimum(length, 16)), self.bits(np.maximum(length - 16, 0))
        return unzigzag(np.take(HEADS, token) << length | high << 16 | low).astype(np.int32)


def inverse(value):
    return (0x7EF311C7 - value.view(np.int32)).view(F)


def signal(cursor, steps, earlier):
    """Return the indices and the errors, each by step and lane."""
    order, linked, memory, rests, eager, quick, slow, width, power = cursor.take(9)
    mask = cursor.varint()
    weights = [unzigzag(cursor.varint()) for _ in earlier if mask]
    xs, errors = [np.array([unzigzag(cursor.varint()) for _ in range(16)], np.int32)], []
    reader, keep, rates = Reader(cursor.sized(), power), 1 - 2**-memory, F([[2**-quick], [2**-slow]])
    (k, energy, delayed), (centre, link, link_energy) = np.zeros((3, order, 16), F), np.zeros((3, 16), F)
    means = np.full((2, 16), 2**width, F)
    width_codes = []
    for t in range(steps - 1):
        width_codes.append(np.clip(((means[0] + means[1]).view(np.int32) >> 21) - 492, 0, 143))
        errors.append(reader.read(width_codes[max(t - 1, 0)]))
        means = means * (1 - rates) + (abs(F(errors[t])) + 1 / 32) * rates
        g = F(earlier[0][1][t] if linked else np.zeros(16))
        step = errors[t] + np.int32(np.clip(centre + link * g, -(2**30), 2**30) + 12582912 - 12582912)
        xs.append(xs[t] + step)
        link_energy = link_energy * keep + (g * g + 0.125)
        link = link + (F(step) - centre - link * g) * g * inverse(link_energy)
        f, b, centre = F(step), F(step), F(0)
        for m, d in enumerate(delayed.copy()):
            next_f, next_b = f - k[m] * d, d - k[m] * f
            if t < 16 * eager or t % 2**rests == 0:
                energy[m] = energy[m] * keep + (f * f + (d * d + 0.125))
                k[m] += (next_f * d + next_b * f) * inverse(energy[m])
            delayed[m], centre, f, b = b, centre + k[m] * b, next_f, next_b
    assert (set(reader.coded), set(reader.raw), list(reader.words)) == ({2**15}, {2**16}, [])
    mixed = sum(weight * np.int64(indices) for weight, (indices, _) in zip(weights, earlier, strict=False))
    return np.int32(xs + (mask >> np.arange(16) & 1) * (512 + mixed >> 10)), errors


def test_the_page_describes_signals():
    rows, steps = 9001, 563
    x, y = walk(rows, 10**5).cumsum(), walk(rows, 3, seed=1).cumsum()
    block = np.array([x, 4 * y, x // 3 - y]).T
    cursor, earlier = Cursor(encode_block(block), 1), []
    for column in block.T:
        way, base, spacing = cursor.varint(), unzigzag(cursor.varint()), unzigzag(cursor.varint())
        assert way == 3
        earlier.insert(0, signal(cursor, steps, earlier))
        places = np.arange(steps)[:, None] + np.arange(16) * (rows - steps) // 15
        assert np.array_equal(base + spacing * np.int64(earlier[0][0]), column[places])
    assert not cursor.rest()
