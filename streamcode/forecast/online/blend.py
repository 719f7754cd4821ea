"""How far to lean from a forecast towards a simpler one, by least squares on how the two have done."""

from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Struct


class Blend(Struct):
    product: float
    square: float


FAINT = 1e-100  # keeps what only decays out of the subnormal range


@inline
def learn_blend(blend: Blend, error: float, lead: float, weight: float, kept: float) -> None:
    """Take in the first forecast's error, and how far above that forecast the simpler one lay."""
    blend.product = blend.product * kept + weight * error * lead + FAINT
    blend.square = blend.square * kept + weight * lead * lead + FAINT


@inline
def share_of(blend: Blend, first: float, doubt: float) -> float:
    """The simpler forecast's share, which starts at `first` with the weight `doubt`."""
    return float(clamp((blend.product + first * doubt) / (blend.square + doubt), 0, 1))
