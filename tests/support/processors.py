"""Runs modules with kernels compiled for other processors. Tests that ask for the same ones share them."""

import os
import subprocess
import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

AVX2 = "haswell" if get_host_cpu_features().get("avx2") else "generic"


def run_on(tmp_path_factory, cpu, module, *arguments, checked=False):
    """Return what a module prints. numba's cache cannot tell kernels that are `checked` for bounds."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"kernels-{cpu}-{checked}"
    settings = {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": "+avx2,+fma" if checked and cpu == "haswell" else "",
        "NUMBA_BOUNDSCHECK": str(int(checked)),
        "NUMBA_CACHE_DIR": str(cache),
    }
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", module, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | settings, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
