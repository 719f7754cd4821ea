"""Where a program is missing, the tests fail and say what to install. They are never skipped."""

import os
import pty
import subprocess
import sys

import pytest

from deploy.kafka import broker
from tests.support import programs


def test_without_java_a_kafka_test_fails_and_says_what_to_install(tmp_path):
    (test := tmp_path / "test_it.py").write_text("def test_it(kafka): pass")
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.kafka", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert "apt-get install default-jre-headless maven" in done.stdout


def test_without_maven_the_jars_cannot_be_fetched(tmp_path, monkeypatch):
    (tmp_path / "java").symlink_to(programs.program("java"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(broker, "HOME", tmp_path / ".kafka")
    with pytest.raises(broker.BrokerError, match=r"needs `mvn`.*apt-get install"):
        broker.jars()


def test_a_missing_program_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(AssertionError, match="apt-get install prometheus"):
        programs.program("promtool")


@pytest.mark.parametrize(("typed", "installs"), [(None, True), (b"y\n", True), (b"\n", False)])
def test_missing_programs_are_installed_unless_the_terminal_says_no(tmp_path, typed, installs):
    scripts = {
        "apt-get": f'echo "$@" >> {tmp_path}/calls',
        "sudo": '"$@"',
        "java": "",
        "chromium-browser": "",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed or b"")
    stdin = terminal if typed else subprocess.DEVNULL
    done = subprocess.run([sys.executable, programs.__file__], env={"PATH": str(tmp_path)}, stdin=stdin)
    os.close(keyboard), os.close(terminal)
    assert (done.returncode == 0) == (tmp_path / "calls").exists() == installs
    if installs:
        assert (tmp_path / "calls").read_text().endswith("--no-install-recommends maven prometheus\n")
