"""Where a program is missing, the tests fail and say what to install. They are never skipped."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.kafka import broker
from tests.support import programs


def test_without_java_a_kafka_test_fails_and_says_what_to_install(tmp_path):
    test = Path(__file__).parents[1] / "service/test_transactions.py"
    command = [sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert "apt-get install default-jre-headless maven" in done.stdout


def test_without_maven_the_jars_cannot_be_fetched(tmp_path, monkeypatch):
    (tmp_path / "java").symlink_to(programs.program("java", package="default-jre-headless"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(broker, "HOME", tmp_path / ".kafka")
    with pytest.raises(broker.BrokerError, match=r"needs `mvn`.*apt-get install"):
        broker.jars()


@pytest.mark.parametrize(
    ("find", "package"),
    [(programs.promtool, "prometheus"), (programs.prometheus, "prometheus"), (programs.chromium, "chromium")],
)
def test_a_missing_program_names_its_package(find, package, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(pytest.fail.Exception, match=f"apt-get install {package}"):
        find()
