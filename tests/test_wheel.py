"""The built wheel is complete, and works outside the checkout."""

import ast
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import zipfile
from importlib.metadata import PathDistribution, packages_distributions
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

ROOT = Path(__file__).parent.parent
OPTIONAL = {"pandas", "polars", "numcodecs", "zarr", "aws_msk_iam_sasl_signer", "botocore"}  # or in extras
BROUGHT_BY_NUMBA = {"llvmlite"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    folder = wheel.with_name("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, wheel], check=True)
    return folder


def test_it_holds_every_file_of_the_package(wheel):
    files = [
        path
        for path in (ROOT / "streamcode").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(ROOT).as_posix() for path in files} >= {"streamcode/py.typed"}


def test_it_declares_what_it_imports(installed):
    requires = PathDistribution(next(installed.glob("*.dist-info"))).requires
    declared = {re.match(r"[\w-]+", each)[0] for each in requires if "extra ==" not in each}
    nodes = [node for path in installed.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    foreign = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"streamcode"}
    providers = packages_distributions()
    needed = {providers[name][0].replace("_", "-").lower() for name in foreign - OPTIONAL - BROUGHT_BY_NUMBA}
    assert needed == declared


def test_the_demo_serves_its_page(installed, tmp_path):
    for kernel in ROOT.glob("streamcode/**/__pycache__/*.nbc"):  # spares compiling them a second time
        copy = installed / kernel.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(kernel, copy)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def get(path):
        with build_opener(ProxyHandler({})).open(f"http://{address}/{path}", timeout=60) as response:
            return response.read().decode()

    def has_samples():
        try:
            return re.search(r"^streamcode_samples_total\S* [1-9]", get("metrics"), re.MULTILINE)
        except OSError:
            return False

    command = [installed / "bin" / "streamcode", "demo", "--http", address]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(installed)}) as demo:
        try:
            while not has_samples():
                assert demo.poll() is None
                time.sleep(0.5)
            parts = re.findall(r'(?:src|href)="([\w./]+)"', get(""))
            assert "plotly.min.js" in parts
            assert all(map(get, parts))
            demo.send_signal(signal.SIGTERM)
            assert demo.wait(60) == 0
        finally:
            demo.kill()


def test_zarr_and_numcodecs_find_the_codecs_by_their_entry_points(installed, tmp_path):
    script = """
import numpy as np, xarray as xr
dataset, codec = xr.Dataset({"v": ("time", np.zeros(0))}), {"level": "fast", "max_error": 0.1}
dataset.to_zarr("3", encoding={"v": {"serializer": {"name": "streamcode", "configuration": codec}}})
dataset.to_zarr("2", zarr_format=2, encoding={"v": {"compressors": [{"id": "streamcode", **codec}]}})
import streamcode
print(streamcode.__file__, xr.open_zarr("3").v.encoding["serializer"])
print(xr.open_zarr("2").v.encoding["compressors"])
"""
    variables = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(installed)), done.stderr
    assert done.stdout.count("level='fast', max_error=0.1") == 2
