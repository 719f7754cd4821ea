"""Each codec as a function of columns and a frame length (None for whole), giving a Result or None."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openzl.ext as zl
import zstandard
from pcodec import ChunkConfig, PagingSpec, standalone, wrapped
from recordings import cut, is_pcm, rows_of, timed

import streamcode as sc


class Result(NamedTuple):
    size: int
    encoding: float = 0.0  # CPU seconds, for whole inputs only
    decoding: float = 0.0


def ours(level, columns, frame=None, independent=False, runs=1):
    if frame:
        encoder = sc.Encoder(level=level)
        return Result(sum(len(encoder.encode(rows, keyframe=independent)) for rows in cut(columns, frame)))
    blob, encoding = timed(lambda: sc.compress(columns, level=level), runs)
    restored, decoding = timed(lambda: sc.decompress(blob), runs)
    pairs = [(columns, restored)]
    if isinstance(columns, dict):
        pairs = zip(columns.values(), restored.values(), strict=True)
    if any(given.tobytes() != back.tobytes() for given, back in pairs):
        sys.exit(f"level {level} changed the data")
    return Result(len(blob), encoding, decoding)


def _flac(bits, channels):
    raw = f"--force-raw-format --endian=little --sign=signed --sample-rate=44100 --bps={bits}"
    bare = "--lax --no-padding --no-seektable --no-md5-sum --channel-map=none"
    return f"flac -8 -s -f {bare} {raw} --channels={channels}", "flac -s -t"


def _wavpack(bits, channels):
    return f"wavpack -hh -x3 -q -y --raw-pcm=44100,{bits}s,{channels},le", "wvunpack -q -v"


def _program(command, runs):
    """CPU seconds, less what the program takes to start."""
    work, idle = (
        timed(partial(subprocess.run, words, check=True, capture_output=True), runs)[1]
        for words in (command, [command[0], "--version"])
    )
    return max(work - idle, 1e-6)


def pcm(commands, columns, frame=None, independent=False, runs=1):
    """Code in the least sample size that fits, eight channels at a time, as that is FLAC's limit."""
    if not is_pcm(columns) or (commands is _wavpack and frame == 64):  # WavPack has no blocks so short
        return None
    samples, results = np.stack(list(columns.values()), axis=1), []
    bits = next(bits for bits in (16, 24, 32) if max(samples.max(), ~samples.min()) < 2 ** (bits - 1))
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.raw"), Path(folder, "out.wv")
        for first in range(0, len(columns), 8):
            group = np.ascontiguousarray(samples[:, first : first + 8], "<i4")
            source.write_bytes(group.view(np.uint8).reshape(-1, 4)[:, : bits // 8].tobytes())
            encode, decode = (command.split() for command in commands(bits, group.shape[1]))
            blocks = [f"--blocksize={frame}"] if frame else []
            encoding = _program([*encode, *blocks, source, "-o", target], runs)
            results.append((target.stat().st_size, encoding, _program([*decode, target], runs)))
    return Result(*map(sum, zip(*results, strict=True)))


def _by_column(encode, decode, columns, runs):
    blobs, encoding = timed(lambda: list(map(encode, columns.values())), runs)
    return Result(sum(map(len, blobs)), encoding, timed(lambda: list(map(decode, blobs)), runs)[1])


def pcodec(level, columns, frame=None, independent=False, runs=1):
    """A frame is a page. Pages share metadata that has seen the whole column, which favours pcodec."""
    if not frame:
        config = ChunkConfig(compression_level=level)
        encode = lambda column: standalone.simple_compress(column, config)  # noqa: E731
        return _by_column(encode, standalone.simple_decompress, columns, runs)
    pages = [rows_of(rows) for rows in cut(columns, frame)]
    config, size = ChunkConfig(compression_level=level, paging_spec=PagingSpec.exact_page_sizes(pages)), 0
    for column in columns.values():
        chunk = wrapped.FileCompressor().chunk_compressor(column, config)
        size += len(chunk.write_meta()) + sum(len(chunk.write_page(page)) for page in range(len(pages)))
    return Result(size)


def zstd(columns, frame=None, independent=False, runs=1):
    encode = zstandard.ZstdCompressor(level=3).compress
    if frame:
        return Result(sum(len(encode(b"".join(rows.values()))) for rows in cut(columns, frame)))
    return _by_column(encode, zstandard.ZstdDecompressor().decompress, columns, runs)


def _differences(compressor):
    return zl.nodes.DeltaInt()(compressor, zl.nodes.Zigzag()(compressor, zl.graphs.FieldLz()(compressor)))


def _dictionary(compressor):
    alphabet = zl.nodes.DeltaInt()(compressor, zl.graphs.FieldLz()(compressor))
    tokenize = zl.nodes.Tokenize(type=zl.Type.Numeric, sort=True)
    return tokenize(compressor, alphabet=alphabet, indices=_differences(compressor))


def _openzl_compress(graph, column):
    compressor, context = zl.Compressor(), zl.CCtx()
    compressor.select_starting_graph(graph(compressor))
    context.ref_compressor(compressor)
    context.set_parameter(zl.CParam.FormatVersion, zl.MAX_FORMAT_VERSION)
    context.set_parameter(zl.CParam.CompressionLevel, 9)
    return context.compress([zl.Input(zl.Type.Numeric, column.view(f"u{column.itemsize}"))])


def openzl(columns, frame=None, independent=False, runs=1):
    """Each column gets the best of four untrained graphs. Only that one is timed, which favours OpenZL."""
    if frame:
        return None
    graphs, results = (zl.graphs.Compress(), zl.graphs.FieldLz(), _differences, _dictionary), []
    for column in columns.values():
        blob, encoding = min(
            (timed(partial(_openzl_compress, graph, column), 1) for graph in graphs),
            key=lambda run: len(run[0]),
        )
        results.append((len(blob), encoding, timed(partial(zl.DCtx().decompress, blob), runs)[1]))
    return Result(*map(sum, zip(*results, strict=True)))


LEVELS = {level: partial(ours, level) for level in ("fast", "default", "max")}
PEERS = {
    "FLAC -8": partial(pcm, _flac),
    "WavPack -hh -x3": partial(pcm, _wavpack),
    "pcodec 8": partial(pcodec, 8),
    "pcodec 12": partial(pcodec, 12),
    "OpenZL": openzl,
    "zstd 3": zstd,
}
