"""The kernel cache, on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamcode
from streamcode.kernels.jit import inline, kernel


@pytest.fixture
def python(tmp_path):
    package = tmp_path / "streamcode"
    shutil.copytree(Path(streamcode.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(
        "from streamcode.callee import inner\nfrom streamcode.kernels.jit import bare_kernel\n"
        "@bare_kernel\ndef outer():\n    return inner()\n"
    )

    def run(code, answer=1, **variables):
        (package / "callee.py").write_text(
            f"from streamcode.kernels.jit import inline\n@inline\ndef inner():\n    return {answer}\n"
        )
        kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
        command = [sys.executable, "-B", "-c", f"import logging; logging.basicConfig(level='INFO'); {code}"]
        return subprocess.run(
            command, cwd=tmp_path, env=kept | variables, capture_output=True, text=True, check=True
        )

    return run


def test_a_cached_kernel_is_reused_until_its_callee_is_edited(python):
    runs = [python("from streamcode.caller import outer; print(outer())", answer) for answer in (1, 1, 2)]
    assert [run.stdout for run in runs] == ["1\n", "1\n", "2\n"]
    assert ["Compiling" in run.stderr for run in runs] == [True, False, True]


@pytest.mark.parametrize("harm", ["empty", "cut", "flipped", "unwritable"])
def test_a_damaged_cache_means_compiling_again(python, tmp_path, harm):
    code = "from streamcode.caller import outer; print(outer())"
    python(code)
    (file,) = tmp_path.rglob("*.nbc")
    stored = file.read_bytes()
    file.unlink()
    if harm == "unwritable":
        file.mkdir()
    else:
        flipped = stored[:2000] + bytes([stored[2000] ^ 1]) + stored[2001:]
        file.write_bytes({"empty": b"", "cut": stored[:-9], "flipped": flipped}[harm])
    runs = [python(code), python(code)]
    assert [run.stdout for run in runs] == ["1\n", "1\n"]
    assert ["Compiling" in run.stderr for run in runs] == [True, harm == "unwritable"]


def test_compress_works_where_no_folder_is_writable(python, tmp_path):
    # Files in the folders' places stop even root from writing a cache.
    for folder in [tmp_path / "streamcode", *filter(Path.is_dir, (tmp_path / "streamcode").rglob("*"))]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    code = "import streamcode as sc; print(sc.decompress(sc.compress([1, 2, 3])))"
    assert python(code, HOME=str(home), XDG_CACHE_HOME=str(home)).stdout == "[1 2 3]\n"
    assert not list(tmp_path.rglob("*.nbc"))


@inline
def successor(number):
    return number + 1


def test_integers_wrap_in_kernels_and_their_steps():
    @kernel
    def grows(number):
        return number + 1 > number, successor(number) > number

    assert grows(2**63 - 1) == (False, False)
