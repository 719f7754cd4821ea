"""Feeds the codec odd records and forged frames. Run it with NUMBA_BOUNDSCHECK=1, as test_fuzz.py does.

python -m tests.codec.records.fuzz [ROUNDS [SEED]]
"""

import random
import sys
from unittest.mock import patch

import numpy as np
import zstandard

from streamcode.codec.frames import FrameWriter, Payload, parse
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import Span
from streamcode.codec.wire import Cursor, sized, varint
from streamcode.errors import StreamError
from streamcode.inputs.pcm import Pcm
from tests.codec.records.binary import BINARY_MESSAGES, RARE_MESSAGES, SCHEMAS, mangled_binary
from tests.codec.records.kit import MESSAGES, mangled_messages, records_of, round_trip
from tests.frozen.record_streams import frozen_frames, thaw


def forge(layout, payload, rows, kind=Payload.RECORDS):
    """Wrap anything as a keyframe whose bytes pass the check."""
    return FrameWriter(kind).keyframe(layout, payload, rows, 0)


def scrambled(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        data[at : at + rng.choice([1, 1, 1, 0, 9])] = rng.choice(
            [rng.randbytes(1), bytes([rng.randrange(9)]), b""]
        )
    return bytes(data)


def forgery(rng, frame):
    """Change one part of a keyframe, if need be inside its zstd."""
    frame = parse(frame)
    cursor = Cursor(frame.payload, 1)
    Span.read(cursor)
    head, tokens, size = bytes(frame.payload[: cursor.at]), cursor.varint(), cursor.varint()
    literals = zstandard.decompress(zstandard.FRAME_HEADER + cursor.sized())
    parts = [frame.key.layout, literals, bytes(cursor.sized()), bytes(cursor.rest())]
    index = rng.choice([0, 1, 1, 2, 2, 2] + [3] * 9 * bool(parts[3]))
    parts[index] = scrambled(rng, parts[index])
    if rng.random() < 0.5:  # so that nonsense runs on further before it is refused
        tokens, size, parts[1] = tokens * 4, size * 50, parts[1] + b"spare\n" * 5000
    body = (
        varint(tokens) + varint(size) + sized(zstandard.compress(parts[1])[4:]) + sized(parts[2]) + parts[3]
    )
    kind = Payload.LINES if rng.random() < 0.05 else Payload.RECORDS
    payload = (head if kind == Payload.RECORDS else head[:1]) + body
    with patch("streamcode.codec.frames.WRITTEN", frame.key.version):
        return forge(parts[0], payload, frame.rows, kind)


def refuses(frame):
    try:
        RecordDecoder().decode(frame)
    except StreamError:
        return True
    return False


def forge_chunks(rounds, seed=0):
    """Return how many forged frames of PCM were refused."""
    rng, wave = random.Random(seed), np.sin(np.arange(2400) / 9) * 999
    chunks = {Pcm("int16", 2): wave.astype("<i2"), Pcm("float32"): wave.astype("<f4").round(1)}
    chunks |= {
        Pcm("int24", 5): np.frombuffer(rng.randbytes(30), np.uint8),
        Pcm("uint8"): np.ones(9, np.uint8),
    }
    frames = [
        round_trip(records_of([chunk.tobytes()] * 3, (b"a", b"b")), pcm=pcm, level=level).frames[0]
        for pcm, chunk in chunks.items()
        for level in ("fast", "default")
    ]
    return sum(refuses(forgery(rng, rng.choice(frames))) for _ in range(rounds))


def main(rounds=3000, seed=0):
    rng = random.Random(seed)
    for name in ("messages", "fleet"):  # other compile options must give the same bits
        thaw(name)
    for name in ("binary", "changes", "evictions"):
        thaw(name, 2)
    damaged = [mangled_binary(rng, rng.choice(BINARY_MESSAGES + RARE_MESSAGES)) for _ in range(4 * rounds)]
    report = round_trip(records_of(damaged), schemas=SCHEMAS, series_fields=("device",), time_field="at")
    report.samples  # noqa: B018
    round_trip(records_of(mangled_messages(rng, 4 * rounds), (b"a", None)), time_field="Time").samples  # noqa: B018
    numbers = [f"[{rng.gauss(0, 1)!r},{rng.randrange(9)}e{n % 3}]" for n in range(40)]
    streams = [
        MESSAGES * 3,
        mangled_messages(rng, 30),
        numbers,
        numbers[:12],
        [b"1", None, b"\0"],
        BINARY_MESSAGES * 2,
        RARE_MESSAGES * 2,
    ]
    encoders = (RecordEncoder(RecordOptions(time_field="t"), schemas=SCHEMAS) for _ in streams)
    frames = [
        e.encode(Batch.of(records_of(s, (b"a", b"b")))).frames[0]
        for e, s in zip(encoders, streams, strict=True)
    ]
    frames += [next(frozen_frames("fast")), next(frozen_frames("changes", 2))]
    print(sum(refuses(forgery(rng, rng.choice(frames))) for _ in range(rounds)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
