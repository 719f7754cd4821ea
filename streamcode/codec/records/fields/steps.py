"""The encoder's histogram of the steps that channels code, for search/records/audit.py."""

from streamcode.codec.records.coder_state import AUDITED_FIELDS, CoderState, FieldModel
from streamcode.codec.records.fields.misses import TOP_BITS
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.decimals import shifted
from streamcode.codec.records.tokens import Token
from streamcode.kernels.jit import noinline
from streamcode.kernels.scalars import bit_length


@noinline
def tally_step(state: CoderState, field: int, own: FieldModel, token: Token, bits: float) -> None:
    """Count the step to a `token` from its source's last, and the `bits` that a channel spent on it."""
    scale = wide(min(own.scale, own.exponent if own.number else own.scale))
    scale = min(scale, wide(token.exponent)) if token.number else scale
    step = shifted(token.number, token.exponent - scale) - shifted(own.number, own.exponent - scale)
    rest = max(bit_length(abs(step)) - 1 - TOP_BITS, 0)
    symbol = ((rest << TOP_BITS) + (abs(step) >> rest) << 1) + (step < 0)
    tally = state.steps
    tally.counts[field % AUDITED_FIELDS, symbol & 1023] += 1
    tally.samples, tally.raw_bits, tally.bits = tally.samples + 1, tally.raw_bits + rest, tally.bits + bits
