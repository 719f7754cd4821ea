"""The latest samples of a series, in which its seasons are sought and from which a new model learns."""

import numpy as np

from streamcode.inputs.arrays import Floats

HISTORY = 8192


class History:
    """Rows of a sample followed by its inputs. A row is never changed, so views of them may be kept."""

    def __init__(self, rows: Floats, kept: int = HISTORY) -> None:
        self._room, self._end, self._kept = rows, len(rows), kept

    @property
    def rows(self) -> Floats:
        return self._room[max(self._end - self._kept, 0) : self._end]

    def add(self, rows: Floats) -> None:
        if self._end + len(rows) > len(self._room):
            kept = self.rows
            self._room = np.empty(((len(kept) + len(rows)) * 5 // 4 + 64, rows.shape[1]))
            self._end = len(kept)
            self._room[: self._end] = kept
        self._room[self._end : self._end + len(rows)] = rows
        self._end += len(rows)
