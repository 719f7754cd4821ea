"""Combines two forecasts: the simpler one's share is fitted by exponentially weighted least squares."""

from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Struct


class Blend(Struct):
    product: float
    square: float


FAINT = 1e-100  # keeps what only decays out of the subnormal range


@inline
def learn_blend(blend: Blend, error: float, offset: float, weight: float, kept: float) -> None:
    """Take in the first forecast's error, and how far above that forecast the simpler one lay."""
    blend.product = blend.product * kept + weight * error * offset + FAINT
    blend.square = blend.square * kept + weight * offset * offset + FAINT


@inline
def share_of(blend: Blend, first: float, pseudocount: float) -> float:
    """The simpler forecast's share, which starts at `first` with the weight `pseudocount`."""
    return clamp((blend.product + first * pseudocount) / (blend.square + pseudocount), 0, 1)
