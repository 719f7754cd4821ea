"""numba's disk cache, made safe against edits to callees and against processes that compile at once."""

import hashlib
import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba.core.runtime import rtsys

_IMPORT = re.compile(r"^from streamcode([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE = Path(__file__).parents[1]


def enable_cache(compiled: Any, bare: bool) -> None:
    try:
        compiled.enable_caching()
    except RuntimeError:
        return  # no folder is writable, so each process compiles anew
    files = compiled._cache._cache_file
    # numba stamps the cache with the kernel's own file alone, and would miss edits to its callees.
    files._source_stamp = _stamp(Path(compiled.py_func.__code__.co_filename))
    files.save = partial(_save, files)
    if bare:
        compiled._cache.load_overload = partial(_load_bare, compiled._cache)


def _save(files: Any, key: Any, code: Any) -> None:
    """numba numbers its files in turn, so two processes could give one name to different signatures' code."""
    name = files._data_name(int.from_bytes(hashlib.sha256(repr(key[:2]).encode()).digest()[:6]))
    files._save_data(name, code)
    files._save_index({**files._load_index(), key: name})


def _load_bare(store: Any, signature: Any, context: Any) -> Any:
    """Load a cached kernel without importing all that numba can compile, which takes most of a second."""
    rtsys.initialize(context)
    with store._guard_against_spurious_io_errors():
        return store._load_overload(signature, context)


@cache
def _stamp(source: Path) -> bytes:
    """Digest a file and every file of this package that it imports, directly or not."""
    sources = [source]
    for known in sources:
        sources += [path for path in _imports(known) if path not in sources]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


@cache
def _imports(source: Path) -> list[Path]:
    paths = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        home = _PACKAGE.joinpath(*module.split("."))
        paths += [home / name for name in re.findall(r"\w+", names)] if home.is_dir() else [home]
    return [path.with_suffix(".py") for path in dict.fromkeys(paths) if path.with_suffix(".py").is_file()]
