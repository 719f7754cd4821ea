"""Where an archive's files are: a folder, or S3, GCS or Azure through obstore.

A folder does not go through obstore, which would not wait for the disk, and hides what a killed writer left.
"""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from streamcode.errors import OptionError, StreamcodeError

_SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss")


class StoreError(StreamcodeError):
    """Object storage cannot be reached, or refuses."""


class Store(Protocol):
    """Files by their paths, with `/` between folders. A file appears whole, or not at all."""

    def read(self, path: str) -> bytes:
        """Raises FileNotFoundError."""

    def write(self, path: str, data: bytes, replace: bool = True) -> None:
        """Raises FileExistsError, unless it may `replace` a file."""

    def names(self, folder: str) -> list[str]: ...

    def delete(self, path: str) -> None: ...


def open_store(location: str) -> Store:
    if not re.match(r"[A-Za-z][A-Za-z0-9]*://", location):
        if not location:
            raise OptionError("an archive is a folder or a URL, and cannot be empty")
        return Folder(Path(location).expanduser())
    url = urlsplit(location)
    if url.scheme == "file":
        return Folder(Path(url2pathname(url.path)))
    if url.password or url.query:  # not quoted, since it may hold a key
        raise OptionError("an archive's URL takes no credentials or settings; they come from the environment")
    if url.scheme not in _SCHEMES:
        raise OptionError(f"an archive is a folder, or a URL with s3://, gs:// or az://, not {location!r}")
    return Bucket(location)


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def write(self, path: str, data: bytes, replace: bool = True) -> None:
        target = self._root / path
        created = [folder for folder in target.parents if not folder.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            (os.replace if replace else os.link)(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        for each in [target, *created] if os.name == "posix" else ():
            descriptor = os.open(each.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self._root / folder)
        return []

    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)


class Bucket:
    """Its credentials, region and endpoint come from the provider's usual variables."""

    def __init__(self, url: str) -> None:
        from obstore.store import from_url

        self._url = url
        endpoints = (value for name, value in os.environ.items() if re.match("(AWS|AZURE)_.*ENDPOINT", name))
        plain = any(endpoint.startswith("http://") for endpoint in endpoints)
        with self._errors():
            self._store = from_url(url, client_options={"allow_http": True} if plain else None)

    def read(self, path: str) -> bytes:
        with self._errors():
            return bytes(self._store.get(path).bytes())

    def write(self, path: str, data: bytes, replace: bool = True) -> None:
        with self._errors(absent=False):
            self._store.put(path, data, mode="overwrite" if replace else "create", use_multipart=False)

    def names(self, folder: str) -> list[str]:
        with self._errors(absent=False):
            return [each["path"].rpartition("/")[2] for each in self._store.list(folder).collect()]

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), self._errors():
            self._store.delete(path)

    @contextmanager
    def _errors(self, absent: bool = True) -> Iterator[None]:
        """A file may be `absent`. Otherwise it is the bucket that is not found."""
        from obstore import exceptions

        try:
            yield
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise FileExistsError(self._url) from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            if absent and isinstance(error, FileNotFoundError | exceptions.NotFoundError):
                raise FileNotFoundError(self._url) from None
            raise StoreError(
                f"{self._url}: {' '.join(str(error).partition('Debug source')[0].split())}"
            ) from None
