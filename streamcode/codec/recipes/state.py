"""What the row loop of a recipe remembers about each line, beside its channel."""

from typing import Annotated

import numpy as np

from streamcode.kernels.structs import Array, Struct, viewer

# How a line is coded: by the online model; by context mixing, of four kinds; or, in a trial, not at all.
# The row loop alone tells a waveform from other lines of the online model.
CHANNEL, VALUES, STEPS, RESTARTS, FLAGS, KNOWN, WAVEFORM = range(7)
MOST_SEASONS, MOST_LAG = 2, 1 << 20
STRETCH_BITS = 5  # a lag that is tracked holds for 2**this rows


class LineState(Struct):
    """The head of a line in the pool. Its channel follows it, then any waveform, and its seasons' rings."""

    coding: int
    next: int  # its samples still to be coded lie from here up to `stop`
    stop: int
    previous: int  # the latest sample
    waveform: int  # where that lies

    pivot: int  # the settings of context mixing: see lines.Mixing
    depth: int
    signed: int
    modulus: int
    divisor: int
    salt: int  # keeps its contexts apart from those of other lines
    contexts: Annotated[Array, np.int64, 6]  # hashed
    group: int  # of decisions: its number, where its first variances start, and its chances
    variances: int
    chances: Annotated[Array, np.float32, 8]
    asked: int  # a bit for each of its lanes that has been decided, and for each that came out as 1
    ones: int
    latest: int  # the magnitude of the latest symbol
    earlier: int  # the length of the one before
    rounds: int  # a bit for each of the latest symbols, set if it had a remainder
    run: int  # symbols in a row that had the same magnitude
    quick: int  # running means of their lengths, in 256ths
    slow: int

    seasons: int
    lags: int  # where its lags start among those of all lines
    shift: int  # they change every 2**shift rows
    rings: int  # of steps, and then for each season of mean steps and of relative errors
    mask: int
    drifts: Annotated[Array, np.float64, MOST_SEASONS]  # how far the line has strayed from each season


HEAD = LineState.dtype.itemsize // 8
line_at = viewer(LineState.dtype)
