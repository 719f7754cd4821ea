"""What the same values cost under each model, found by running the codec on a sample of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Metric

from streamcode.codec.encoder import Encoder
from streamcode.codec.frames import Frame, parse
from streamcode.inputs.pcm import Pcm
from streamcode.service.metrics.families import counter
from streamcode.service.metrics.traces import Trace

MODELS = ("raw", "prior", "squared_error", "information")


def _payload_bytes(values: NDArray[Any], criterion: str) -> int:
    frame = parse(Encoder(criterion=criterion).encode(values))
    assert isinstance(frame, Frame)
    return len(frame.payload)


class CodeLengths:
    def __init__(self) -> None:
        self.samples = 0
        self.bytes = dict.fromkeys(MODELS, 0.0)
        self._shuffler = np.random.default_rng(0)

    def measure(self, trace: Trace, new: int) -> None:
        """Charge the `new` samples at the rate of the whole trace, which is coded as after a keyframe."""
        pcm = Pcm(trace.pcm or "f64")
        values = trace.values.astype(pcm.dtype)
        sizes = (
            len(values) * pcm.sample_bytes,
            # Shuffling leaves nothing to predict from but which values are common: the prior.
            _payload_bytes(self._shuffler.permutation(values), "information"),
            _payload_bytes(values, "squared-error"),
            _payload_bytes(values, "information"),
        )
        self.samples += new
        for model, size in zip(MODELS, sizes, strict=True):
            self.bytes[model] += size * new / len(values)

    def bits_per_value(self) -> dict[str, float | None]:
        return {
            model: 8 * size / self.samples if self.samples else None for model, size in self.bytes.items()
        }

    def collect(self) -> Iterator[Metric]:
        meaning = "Code length of the values alone under each model. Measured on a sample of the series."
        sizes = {model: round(size, 2) for model, size in self.bytes.items()}
        yield counter("code_length_bytes", meaning, sizes, "model")
        yield counter("code_length_samples", "Values in the sample that code lengths cover.", self.samples)
