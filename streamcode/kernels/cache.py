"""The disk cache of compiled kernels: a file for each kernel, signature and CPU, with a check on it.

It replaces numba's own, through private hooks, for these reasons:

- Correctness: numba dates a kernel by its own file, and would run stale code after an edit to a callee.
- Correctness: numba numbers its files in turn, so two processes could give one name to different code.
- Correctness: numba fails on a damaged file, or one that it cannot write. Here either means compiling again.
- Speed only: a bare kernel loads without importing all that numba can compile, which takes most of a second.
"""

import pickle
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys
from xxhash import xxh3_128_digest

_IMPORT = re.compile(r"^from streamcode([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE = Path(__file__).parents[1]
_CHECK = 16


def enable_cache(compiled: Any, bare: bool) -> None:
    with suppress(RuntimeError):  # no folder is writable, so each process compiles anew
        compiled._cache = _Cache(compiled.py_func, bare)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any, bare: bool) -> None:
        super().__init__(function)
        self._bare, self._sources = bare, _stamp(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context) if self._bare else context.refresh()
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            if stored[:_CHECK] == self._check(stored[_CHECK:]):
                return self._impl.rebuild(context, pickle.loads(stored[_CHECK:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            code, path = caching.dumps(self._impl.reduce(result)), self._path(signature, result.codegen)
            with suppress(OSError), self._cache_file._open_for_write(path) as file:  # renamed when whole
                file.write(self._check(code) + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = xxh3_128_digest(repr(self._index_key(signature, codegen)).encode())
        return Path(self.cache_path, f"{self._impl.filename_base}.{key[:8].hex()}.nbc")

    def _check(self, code: bytes) -> bytes:
        """Digest the code with all that it was compiled from, so that stale and damaged files fail alike."""
        return xxh3_128_digest(numba.__version__.encode() + self._sources + code)


@cache
def _stamp(source: Path) -> bytes:
    """Digest a file and every file of this package that it imports, directly or not."""
    sources = [source]
    for known in sources:
        sources += [path for path in _imports(known) if path not in sources]
    return xxh3_128_digest(b"".join(path.read_bytes() for path in sources))


@cache
def _imports(source: Path) -> list[Path]:
    paths = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        home = _PACKAGE.joinpath(*module.split("."))
        paths += [home / name for name in re.findall(r"\w+", names)] if home.is_dir() else [home]
    return [path.with_suffix(".py") for path in dict.fromkeys(paths) if path.with_suffix(".py").is_file()]
