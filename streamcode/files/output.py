"""Outputs that appear whole or not at all, and never replace a file unasked."""

import io
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from streamcode.errors import OptionError


def check_output(path: str | Path, force: bool, *inputs: str | Path) -> None:
    """Refuse an output that cannot or must not be written, before any long work.

    Args:
        path: The output, or "-" for standard output.
        force: Whether it may replace a file.
        inputs: The job's inputs, which it may never replace.
    """
    written = _regular_file(path, sys.stdout)
    for source in inputs:
        if written and (read := _regular_file(source, sys.stdin)) and os.path.samestat(written, read):
            name = "standard output" if str(path) == "-" else path
            raise OptionError(f"{name} is the input; name another file to write")
    if str(path) == "-":
        return
    path = Path(path)
    if path.is_dir():
        raise OptionError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise OptionError(f"cannot write {path}: there is no folder {path.parent}")
    if written and not force:
        raise OptionError(f"{path} exists; pass --force to replace it")


def _regular_file(path: str | Path, standard: IO[Any]) -> os.stat_result | None:
    """The file at a path or, for "-", the one that the shell has put behind a standard stream."""
    with suppress(OSError):
        found = os.stat(standard.fileno() if str(path) == "-" else path)
        return found if stat.S_ISREG(found.st_mode) else None
    return None


class _Draft(io.BufferedWriter):
    on_first_flush: Callable[[], None] | None = None

    def flush(self) -> None:
        super().flush()
        if action := self.on_first_flush:
            self.on_first_flush = None
            action()


@contextmanager
def open_output(
    path: str | Path, force: bool = False, *, atomic: bool = True, like: str | Path | None = None
) -> Iterator[BinaryIO]:
    """Open a temporary file beside `path`, and rename it into place once it is written.

    Args:
        path: The output, or "-" for standard output.
        force: Whether it may replace a file.
        atomic: False for a live recording, as what it has written must outlast a crash. It takes its name at
            the first flush, so an old file survives a failure to start, and a program reading it can go on.
        like: An input. The output's permissions are no wider than its.
    """
    check_output(path, force)
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a named pipe
        with open(path, "wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".streamcode-{secrets.token_hex(6)}.part")
    source = _regular_file(like, sys.stdin) if like else None
    mode = 0o666 & (source.st_mode | 0o600) if source else 0o666

    def publish() -> None:
        check_output(path, force)  # another program may have written it meanwhile
        draft.replace(target)

    try:
        with _Draft(io.FileIO(str(draft), "x", opener=lambda name, how: os.open(name, how, mode))) as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & mode)
            file.on_first_flush = None if atomic else publish
            try:
                yield file
            finally:
                file.on_first_flush = None
        if draft.exists():
            publish()
    except OSError as error:
        if error.filename == str(draft):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def can_rewrite(file: BinaryIO) -> bool:
    """Whether bytes that were written can be changed. Standard output may be appending, even to a file."""
    return file is not getattr(sys.stdout, "buffer", None) and file.seekable()


@contextmanager
def rewritable(file: BinaryIO) -> Iterator[BinaryIO]:
    """The file itself if it can be written out of order, or else a temporary one that is copied to it."""
    if can_rewrite(file):
        yield file
        return
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, file)
