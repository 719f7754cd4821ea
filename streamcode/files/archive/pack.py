"""Compresses a file or a pipe to the frames of one stream.

Each block starts with a keyframe and a new model, so blocks are coded on threads, and damage stays in one.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from streamcode.codec.encoder import Encoder, pack_metadata
from streamcode.codec.frames import FrameWriter, Payload, digest
from streamcode.codec.records.batch import Batch
from streamcode.files.archive.contents import Content, Settings, Slab
from streamcode.files.archive.jobs import in_bursts
from streamcode.files.archive.metadata import Metadata
from streamcode.files.output import open_output
from streamcode.files.source import Source

# A cut file loses only its last frame.
_FRAME_VALUES, _FAST_FRAME_VALUES = 1 << 15, 1 << 18
_LEAST_FRAME_ROWS, _TABLE_FRAME_ROWS = 64, 1 << 13  # a frame costs some time a column
# A live stream has a keyframe, where a receiver can join or recover, once both have passed.
_KEYFRAME_SECONDS, _KEYFRAME_BYTES = 10.0, 1 << 17


Coded = tuple[bytes, int]  # frames, and the bytes of input that they hold


def pack(
    source: Source, output: str, force: bool, settings: Settings, advance: Callable[[int], object]
) -> dict[str, Any]:
    """Compress an input.

    Args:
        source: The input.
        output: A path, or "-" for standard output. A bad input fails before it is touched.
        force: Whether to replace a file.
        settings: How to read and code the input.
        advance: Is told of the input's bytes as they are done.

    Returns:
        The `format`, `rows`, `input_bytes`, `output_bytes` and `ratio`.
    """
    content, end, written = Content(source, settings), FrameWriter(Payload.SAMPLES), 0
    first = next(content.slabs)
    content.slabs = chain([first], content.slabs)
    # Two recordings may well start alike, but a file must give the same bytes every time.
    end.stream = secrets.randbits(32) if first.early else digest(_fingerprint(first)) & 0xFFFFFFFF
    jobs = _jobs(source, content, settings, end)
    coded = in_bursts(jobs, settings.threads, first.channels, lambda: content.has_long_blocks)
    opening = next(coded)
    with open_output(output, force, atomic=source.ended, like=source.path) as file:
        for frames, size in chain([opening], coded):
            written += file.write(frames)
            file.flush()
            advance(size)
        written += file.write(end.end(pack_metadata(Metadata(tail=content.tail).as_metadata())))
    size = source.size or source.position
    sizes = {"input_bytes": size, "output_bytes": written, "ratio": size / written}
    return {"format": content.notes.file.format, "rows": end.row, **sizes}


def _jobs(
    source: Source, content: Content, settings: Settings, end: FrameWriter
) -> Iterator[Callable[[], Coded] | None]:
    """Give a job for each slab, and None wherever the input may keep us waiting. `end` counts the rows."""
    notes = content.notes
    encode: Callable[[Slab], bytes] | None = None
    size, since = 0, 0.0  # of the open block, which only a live input has
    for slab in content.slabs:
        due = size >= _KEYFRAME_BYTES and time.monotonic() - since >= _KEYFRAME_SECONDS
        if encode is None or due or size + slab.size > content.block_bytes:
            encode = _new_encoder(slab, settings, notes, end.stream or 0, end.row)
            notes = notes.headless()
            size, since = 0, time.monotonic()
        yield partial(_code, encode, slab)
        end.row, size = end.row + slab.length, size + slab.size
        if slab.early or not source.has(content.block_bytes):
            yield None
        if not slab.early:
            encode = None


def _code(encode: Callable[[Slab], bytes], slab: Slab) -> Coded:
    return encode(slab), slab.size


def _fingerprint(slab: Slab) -> bytes:
    if isinstance(slab.rows, Batch):
        return slab.rows.text()
    return slab.rows[::64].tobytes() if isinstance(slab.rows, np.ndarray) else b"%d" % slab.size


def _new_encoder(
    first: Slab, settings: Settings, notes: Metadata, stream: int, row: int
) -> Callable[[Slab], bytes]:
    """Return the function that codes a block's slabs, from `first` on."""
    if isinstance(first.rows, Batch):
        from streamcode.files.archive.lines import LineEncoder

        return LineEncoder(settings.level, settings.criterion, notes.as_metadata(), stream, row).encode
    bounded = _sample_encoder(first, settings, notes, stream, row)
    if first.early or not settings.max_error:
        return bounded
    # Rounding can hide a grid or a formula, and so cost more than it saves.
    exact = _sample_encoder(first, replace(settings, max_error=None), notes, stream, row)
    return lambda slab: min(exact(slab), bounded(slab), key=len)


def _sample_encoder(
    first: Slab, settings: Settings, notes: Metadata, stream: int, row: int
) -> Callable[[Slab], bytes]:
    bounds: Any = settings.max_error
    if isinstance(bounds, dict) and isinstance(first.rows, np.ndarray):
        bounds = {int(name) if name.isdecimal() else name: bound for name, bound in bounds.items()}

    def new(level: str, start: int = 0) -> Encoder:
        metadata = (notes.headless() if start else notes).as_metadata()
        return Encoder(level, settings.criterion, bounds, metadata=metadata, stream=stream, row=row + start)

    def in_frames(encoder: Encoder, slab: Slab) -> bytes:
        if not first.early and (notes.file.format == "parquet" or has_structure(slab)):
            return encoder.encode(slab.rows, keyframe=True)  # as one frame, it may be a recipe
        return b"".join(encoder.encode(rows) for _, rows in _cut(slab, _FRAME_VALUES))

    def has_structure(slab: Slab) -> bool:
        """Whether a recipe saves enough on an array's first frame to make the block one frame."""
        if notes.file.format != "npy":
            return False
        _, rows = next(_cut(slab, _FRAME_VALUES))
        return len(new("default").encode(rows, keyframe=True)) < 0.95 * len(new("default").encode(rows))

    def in_keyframes(slab: Slab) -> bytes:
        """Fast frames learn nothing from those before them, so damage to one need cost no other."""
        return b"".join(new("fast", start).encode(rows) for start, rows in _cut(slab, _FAST_FRAME_VALUES))

    def at_its_smallest(slab: Slab) -> bytes:
        """The extra stages of "max" may cost more to learn than they save."""
        return min((in_frames(new(level), slab) for level in ("max", "default")), key=len)

    if first.early or settings.level == "default":
        return partial(in_frames, new(settings.level))
    return in_keyframes if settings.level == "fast" else at_its_smallest


def _cut(slab: Slab, values: int) -> Iterator[tuple[int, Any]]:
    """Cut a slab into equal frames of about this many values, each with its first row."""
    rows = slab.rows
    least = _LEAST_FRAME_ROWS if isinstance(rows, np.ndarray) else _TABLE_FRAME_ROWS
    count = max(1, round(slab.length / max(values // slab.channels, least)))
    for start, stop in pairwise(slab.length * index // count for index in range(count + 1)):
        part = slice(start, stop)
        yield start, {name: rows[name][part] for name in rows} if isinstance(rows, dict) else rows[part]
