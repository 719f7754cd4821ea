"""Compile options, in one place.

Nothing here allows fastmath, and integers wrap: every kernel computes the same bits on every machine.

Three private hooks of numba are used. Correctness needs `_Library`, without which stored bytes would depend
on the optimiser. `_StepLibrary` and the call template in `noinline` only shorten compiling.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler, event

from streamcode.kernels.cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])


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


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate arrays, and is cached on disk."""
    return _cached(function)


def bare_kernel(function: Function) -> Function:
    """Compile a `kernel` that neither allocates nor returns arrays, and so counts no references."""
    return _cached(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small step that only kernels call, into each caller. It cannot allocate."""
    return cast(Function, numba.njit(**_STEP, forceinline=True)(function))


def noinline(function: Function) -> Function:
    """Compile a large or rare step that only kernels call. It cannot allocate."""
    compiled = numba.njit(**_STEP, forceinline=False)(function)  # or it would follow its first caller
    # numba would compile another copy for each constant that a caller passes.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return cast(Function, compiled)


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(**_OPTIONS, **options, pipeline_class=_Compiler)(function)
    enable_cache(compiled, bare=not options.get("_nrt", True))
    return cast(Function, compiled)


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
