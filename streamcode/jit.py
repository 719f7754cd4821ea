"""Compile options and the kernel cache, in one place.

Nothing here allows fastmath, and integers wrap: every kernel computes the same bits on every machine.
"""

import contextlib
import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler, event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
State = Any  # a numba record: one element of a structured array, passed by reference


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Make signed integers wrap. numba tells LLVM that they never overflow, and LLVM acts on that."""
        for block in (block for function in module.functions for block in function.blocks):
            for instruction in block.instructions:
                if "nsw" in instruction.flags:
                    instruction.flags.remove("nsw")
        super().add_ir_module(module)


class _StepLibrary(_Library):
    """A step's code is copied into every kernel that calls it, so making it runnable alone is wasted time."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def _optimize_final_module(self) -> None:
        pass


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _StepCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.targetctx = context = self.state.targetctx.subtarget()
        context.get_executable = lambda *_: object().__sizeof__  # numba wants a built-in, but only as a key
        return super().compile_extra(function)


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _StepCompiler}
_IMPORT = re.compile(r"^from streamcode([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE = Path(__file__).parent


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate arrays, and is cached on disk."""
    return _cached(function)


def bare_kernel(function: Function) -> Function:
    """Compile a `kernel` that neither allocates nor returns arrays, and so counts no references."""
    return _cached(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small step that only kernels call, into each caller. It cannot allocate."""
    return cast(Function, numba.njit(**_STEP, forceinline=True)(function))


def outline(function: Function) -> Function:
    """Compile a large or rare step that only kernels call. It cannot allocate."""
    compiled = numba.njit(**_STEP)(function)
    # numba would compile another copy for each constant that a caller passes.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return cast(Function, compiled)


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(**_OPTIONS, **options, pipeline_class=_Compiler)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles anew
        compiled.enable_caching()
        # numba stamps the cache with the kernel's own file alone, and would miss edits to its callees.
        compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
        if not options.get("_nrt", True):
            compiled._cache.load_overload = partial(_load_bare, compiled._cache)
    return cast(Function, compiled)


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


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("streamcode."):
            self.said = True
            logging.getLogger("streamcode").info("Compiling kernels for this machine; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
