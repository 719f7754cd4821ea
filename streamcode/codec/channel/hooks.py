"""How the step asks the encoder's policy, without importing it: through a table of function pointers.

Both directions run one compiled step. An encoder hands it the table that search/policy.py fills, and a
decoder hands it DECODING, so decoders neither run nor compile a search, and a change to one leaves the step's
cached code valid. Hooks are for rare decisions. `observe` runs for every sample and decides nothing, so it is
here, inline.

The calls follow numba's internal calling convention, so correctness depends on its pinned version.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from streamcode.codec.channel.state import OUTLIERS, RECENT, Channel
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, start
from streamcode.codec.grids.floats import INTEGER, ordered
from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Typed, count, load, primitive

Hooks = NDArray[np.int64]  # addresses, which hold only in this process
DECODING: Hooks = np.zeros(0, np.int64)
FAR = 16  # widths from the centre, within which the policy is not asked about outliers

LOOK_AHEAD, RECONSIDER, NOTE_MISFIT, IS_OUTLIER = range(4)
_CHANNEL = from_dtype(Channel.dtype)
_SIGNATURES = {
    LOOK_AHEAD: types.none(_CHANNEL, types.int64[:], types.int64),
    RECONSIDER: types.none(types.float64[::1], _CHANNEL, _CHANNEL),
    NOTE_MISFIT: types.none(_CHANNEL, types.int64),
    IS_OUTLIER: types.boolean(_CHANNEL, types.int64, types.float64),
}


@inline
def start_payload(coder: RangeCoder, data: Data, hooks: Hooks) -> None:
    """Start to encode into `data` under the policy with these `hooks` or, given DECODING, to decode it."""
    start(coder, data, len(hooks) == 0)
    for index in range(len(hooks)):
        coder.hooks[index] = hooks[index]


def _caller(hook: int) -> Any:
    """Make `call(address, arguments)`, with which a kernel calls a hook."""
    result, kinds = _SIGNATURES[hook].return_type, _SIGNATURES[hook].args

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(result, kinds).as_pointer())
        arguments = [builder.extract_value(values[1], index) for index in range(len(kinds))]
        status, returned = convention.call_function(builder, function, result, kinds, arguments)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return returned

    def call(_: Any, address: Any, arguments: Any) -> Typed:
        return result(types.int64, types.Tuple(kinds)), emit

    return primitive(call)


call_look_ahead, call_reconsider, call_note_misfit, call_is_outlier = map(_caller, _SIGNATURES)


def address_of(step: Any, hook: int) -> Any:
    """Make `address()`, with which a kernel finds where its own copy of a `step` lies, to serve as `hook`."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        compiled = step.get_compile_result(_SIGNATURES[hook])
        context.add_linking_libs([compiled.library])
        function = context.declare_function(builder.module, compiled.fndesc)
        return builder.ptrtoint(function, context.get_value_type(types.int64))

    def address(_: Any) -> Typed:
        step.compile(_SIGNATURES[hook])
        return types.int64(), emit

    return primitive(address)


@inline
def ask_outlier(coder: RangeCoder, channel: Channel, bits: int, distance: float) -> bool:
    """Whether to keep from the model a sample that lies `distance` widths from the centre."""
    return bool(call_is_outlier(coder.hooks[IS_OUTLIER], (channel, bits, distance)))


@inline
def is_known_outlier(channel: Channel, bits: int) -> bool:
    """Whether a sample is among the channel's latest outliers."""
    return bool(count(load(channel.escapes.outliers, 0, OUTLIERS) == bits) > 0)


@inline
def observe(channel: Channel, bits: int) -> None:
    """Take note of a sample that is not a repeat."""
    policy = channel.policy
    outlier = bits != 0 and is_known_outlier(channel, bits)
    if (bits != policy.latest and not outlier) or policy.seen == 0:
        rose = bits > policy.latest if channel.kind == INTEGER else ordered(bits) > ordered(policy.latest)
        policy.rises += rose
        policy.falls += not rose
        policy.recent[np.uint64(policy.seen % RECENT)] = policy.latest = bits
        policy.seen += 1
