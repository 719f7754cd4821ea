"""The bytes of a file, or of a pipe as they arrive. It is light, so a pipe is drained at once."""

import os
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_READ_BYTES = 1 << 20
_AHEAD_BYTES = 1 << 25  # three minutes of CD audio: a recorder is not held up while kernels compile
_WAITING_SHARE = 0.8  # of the latency; the rest is for coding


class Source:
    """The bytes of a regular file. `Pipe` has the same methods, for input that is still arriving."""

    live = False
    ended = True  # whether every byte has arrived
    interrupted = 0  # the signal that ended a live input, if one did

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.path, self._file = path, file
        self.name = "standard input" if path == "-" else path
        self.position = 0
        self.size = None
        if not self.live:
            start = file.tell()
            self.size = file.seek(0, os.SEEK_END) - file.seek(start)

    def read(self, count: int) -> bytes:
        """Read `count` bytes, or fewer at the end."""
        data = self._file.read(count)
        self.position += len(data)
        return data

    def peek(self, count: int) -> bytes:
        """Return what `read` would, without moving on."""
        data = self._file.read(count)
        self._file.seek(-len(data), os.SEEK_CUR)
        return data

    def read_soon(self, count: int, latency: float) -> bytes:
        """Read up to `count` bytes, keeping none waiting longer than `latency`. Empty at the end."""
        return self.read(count)

    def has(self, count: int) -> bool:
        """Whether reading `count` bytes would return at once."""
        return True

    def interrupt(self, signal: int, grace: float) -> None:
        """End a live input after `grace` seconds, if it has not ended by then."""

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        """The rest of the bytes, for formats that cannot be read in order."""
        yield self._file


class Pipe(Source):
    """Reads ahead on a thread of its own, so that the writer is not held up while frames are coded."""

    live = True

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        self._buffer = bytearray()
        self._changed = threading.Condition()
        self._since = 0.0  # when the oldest byte in the buffer came
        self._wanted = 0
        self.ended = False
        self._failure: OSError | None = None
        threading.Thread(target=self._drain, args=[os.dup(file.fileno())], daemon=True).start()

    def read(self, count: int) -> bytes:
        with self._changed:
            self._wait(count)
            return self._take(count)

    def peek(self, count: int) -> bytes:
        with self._changed:
            self._wait(count)
            return bytes(self._buffer[:count])

    def read_soon(self, count: int, latency: float) -> bytes:
        with self._changed:
            self._wait(1)
            self._wait(count, max(0.0, self._since + _WAITING_SHARE * latency - time.monotonic()))
            return self._take(count)

    def has(self, count: int) -> bool:
        return self.ended or len(self._buffer) >= count

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as copy:
            copy.writelines(iter(lambda: self.read(_READ_BYTES), b""))
            copy.seek(0)
            yield copy

    def interrupt(self, signal: int, grace: float) -> None:
        self.interrupted = signal
        timer = threading.Timer(grace, self._end)
        timer.daemon = True
        timer.start()

    def _wait(self, count: int, seconds: float | None = None) -> None:
        self._wanted = count
        self._changed.notify_all()
        self._changed.wait_for(lambda: self.has(count), seconds)
        if self._failure:
            raise self._failure

    def _take(self, count: int) -> bytes:
        with memoryview(self._buffer) as view:
            data = bytes(view[:count])
        del self._buffer[:count]
        self.position += len(data)
        self._changed.notify_all()
        return data

    def _drain(self, descriptor: int) -> None:
        try:
            while not self.ended and (data := os.read(descriptor, _READ_BYTES)):
                with self._changed:
                    if not self._buffer:
                        self._since = time.monotonic()
                    self._buffer += data
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self._buffer) < max(_AHEAD_BYTES, self._wanted))
        except OSError as error:
            self._failure = error
        finally:
            os.close(descriptor)
            self._end()

    def _end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()


@contextmanager
def open_source(path: str | Path) -> Iterator[Source]:
    """Open a file or a named pipe, or standard input for "-"."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        kind = Source if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else Pipe
        yield kind(file, str(path))
