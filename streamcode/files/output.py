"""Outputs that appear whole or not at all, and never replace a file unasked."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamcode.errors import OptionError


def check_output(path: str | Path, force: bool, source: str | Path = "-") -> None:
    """Refuse an output that cannot or must not be written, before any long work."""
    if str(path) == "-":
        return
    path = Path(path)
    if path.is_dir():
        raise OptionError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise OptionError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_file():
        if str(source) != "-" and os.path.exists(source) and path.samefile(source):
            raise OptionError(f"{path} is the input; name another file to write")
        if not force:
            raise OptionError(f"{path} exists; pass --force to replace it")


@contextmanager
def open_output(path: str | Path, force: bool = False, *, atomic: bool = True) -> Iterator[BinaryIO]:
    """Open a file for writing, or standard output for "-".

    A live recording passes `atomic=False`: what it has written must outlast a crash.
    """
    check_output(path, force)
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if not atomic or (os.path.exists(path) and not os.path.isfile(path)):  # a device or a named pipe
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".streamcode-{secrets.token_hex(6)}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        check_output(path, force)  # another program may have written it meanwhile
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)


def can_rewrite(file: BinaryIO) -> bool:
    """Whether bytes that were written can be changed. Standard output may be appending, even to a file."""
    return file is not getattr(sys.stdout, "buffer", None) and file.seekable()
