"""Writes arrays as sound: raw PCM samples, or the same behind a WAV header."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from numpy.typing import NDArray

from streamcode.errors import OptionError
from streamcode.files.formats import wav
from streamcode.inputs.pcm import Pcm


def write(
    blocks: Iterator[NDArray[Any]], file: BinaryIO, as_wav: bool, encoding: str | None, rate: int | None
) -> None:
    """Write samples, refusing any that the encoding would change.

    Args:
        blocks: At least one array of rows by channels.
        file: The output, flushed after each block so that a player can follow it.
        as_wav: Whether to write a WAV file.
        encoding: Such as s16le; by default one that holds the first block.
        rate: Rows a second, which WAV needs.
    """
    if as_wav and not rate:
        raise OptionError("the samples have no rate, which a WAV file needs; pass --rate")
    first = next(blocks)
    pcm = Pcm(encoding, first.shape[1], rate) if encoding else Pcm.holding(first, rate)
    pcm = pcm.for_wav() if as_wav else pcm
    samples = (pcm.pack(pcm.convert(block)) for block in chain([first], blocks))
    if as_wav:
        wav.write(file, wav.new_header(pcm), samples)
        return
    for data in samples:
        file.write(data)
        file.flush()
