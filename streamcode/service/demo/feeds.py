"""What the demo plays: files, or endless synthetic series, none of which is measured data."""

from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from streamcode.codec.records.batch import Record
from streamcode.inputs.pcm import Pcm
from streamcode.service.publish.file_records import FileRecords, chunk_bytes, chunk_records, json_rows

ROWS_A_SECOND = 2000
_ROWS = 1 << 14
_SOUND = Pcm("int16", 1, 8000)
_CHUNK_ROWS = 800


class Feed(NamedTuple):
    name: str
    records: Iterator[Record]
    rate: float  # records a second


def file_feed(file: FileRecords, rate: float | None) -> Feed:
    """Without a `rate`, a sound plays in real time. A file plays once: repeats flatter the savings."""
    records = chain.from_iterable(file.opened())
    first = next(records)
    if rate is None and first.headers:
        layout = Pcm.parse(first.headers[0][1] or b"")
        rate = (layout.rate or 44100) * layout.row_bytes / len(first.value or b"")
    return Feed(Path(file.path).name, chain([first], records), rate or ROWS_A_SECOND)


def _drift(random: np.random.Generator, memory: float, step: float) -> Iterator[np.ndarray]:
    """A first-order autoregression, in blocks of `_ROWS`."""
    state = np.zeros(1)
    while True:
        values, state = lfilter([1], [1, -memory], random.normal(0, step, _ROWS), zi=state)
        yield values


def _rows(key: str, **columns: np.ndarray) -> Iterator[Record]:
    return (Record(key.encode(), value) for block in json_rows(columns) for value in block)


def _sensor(random: np.random.Generator) -> Iterator[Record]:
    load, weather = _drift(random, 0.995, 0.08), _drift(random, 0.9995, 0.02)
    for start in count(0, _ROWS):
        cycle, work = np.sin(np.arange(start, start + _ROWS) * 2 * np.pi / 600), next(load)
        temperature = 54 + 3 * cycle + work + next(weather) + random.normal(0, 0.02, _ROWS)
        pressure = 2.4 + 0.1 * work + random.normal(0, 0.004, _ROWS)
        yield from _rows("synthetic sensor", temperature=temperature.round(2), pressure=pressure.round(3))


def _sound(random: np.random.Generator) -> Iterator[Record]:
    size = chunk_bytes(_SOUND, _CHUNK_ROWS)
    seconds = np.arange(5 * _CHUNK_ROWS) / (_SOUND.rate or 1)
    while True:
        pitch = 220 * 2 ** (random.choice([0, 3, 5, 7, 10, 12]) / 12)
        note = sum(
            np.sin(2 * np.pi * pitch * n * seconds) * np.exp(-5 * n * seconds) / n for n in range(1, 6)
        )
        samples = (9000 * note + random.normal(0, 3, len(seconds))).round().astype("<i2")
        yield from chunk_records(b"synthetic sound", samples.tobytes(), _SOUND, size)


def _price(random: np.random.Generator) -> Iterator[Record]:
    level = np.zeros(1)
    for volatility in _drift(random, 0.99, 0.12):
        moves = 2e-4 * np.exp(volatility) * random.standard_t(5, _ROWS)
        logs, level = lfilter([1], [1, -0.99999], moves, zi=level)
        yield from _rows("synthetic price", price=(180 * np.exp(logs)).round(2))


def _rainfall(random: np.random.Generator) -> Iterator[Record]:
    for fronts in _drift(random, 0.9, 0.45):
        rain = np.maximum(fronts - 0.5, 0) * random.gamma(2, 2, _ROWS)
        yield from _rows("synthetic rainfall", mm=rain.round(1))


def synthetic_feeds(seed: int = 0) -> list[Feed]:
    sensor, sound, price, rainfall = np.random.default_rng(seed).spawn(4)
    return [
        Feed("synthetic sensor", _sensor(sensor), 500),
        Feed("synthetic sound", _sound(sound), (_SOUND.rate or 1) / _CHUNK_ROWS),
        Feed("synthetic price", _price(price), 500),
        Feed("synthetic rainfall", _rainfall(rainfall), 500),
    ]
