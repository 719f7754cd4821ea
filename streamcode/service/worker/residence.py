"""Decides which partitions' models stay in memory as they are, and which are parked between commits.

Those that fit the allowance stay, first come first served: partitions commit in rotation, so evicting the
least recently used would park every one. A partition that commits too often to pay for parking stays too.
"""

ALLOWANCE_BYTES = 128 << 20
_SECONDS_A_BYTE = 3e-9  # to park and wake
_LEAST_REST = 10  # times that, between two commits


class Residence:
    """One for a process. It knows the size of the models of each partition that is not parked."""

    def __init__(self) -> None:
        self._sizes: dict[object, int] = {}

    def keeps(self, partition: object, size: int, rest: float) -> bool:
        """Whether models of this `size` stay, if their partition has `rest` seconds between commits."""
        self._sizes[partition] = size
        if sum(self._sizes.values()) <= ALLOWANCE_BYTES or len(self._sizes) == 1:
            return True
        if rest < _LEAST_REST * _SECONDS_A_BYTE * size:
            return True
        self.release(partition)
        return False

    def release(self, partition: object) -> None:
        self._sizes.pop(partition, None)
