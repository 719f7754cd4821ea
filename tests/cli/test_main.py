"""What holds for every command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from streamcode.cli.main import application

COMMANDS = typer.main.get_command(application()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_that_takes_one_value_is_refused_a_second(name):
    options = [each for each in COMMANDS[name].params if each.opts[0][0] == "-"]
    for each in (each for each in options if not (each.multiple or each.is_flag)):
        with pytest.raises(typer.TyperException, match="only once"):
            COMMANDS[name].make_context(name, [each.opts[0], "1", each.opts[-1], "2"])
    for each in (each for each in options if each.secondary_opts):
        with pytest.raises(typer.TyperException, match="only once"):
            COMMANDS[name].make_context(name, [each.opts[0], each.secondary_opts[0]])


def test_a_name_that_the_locale_cannot_spell_is_escaped(tmp_path):
    (tmp_path / "t.csv").write_bytes("y,prévu,plan\n1,2,1\n3,3,2\n2,1,2\n".encode())
    command = [
        Path(sys.executable).with_name("streamcode"),
        "score",
        tmp_path / "t.csv",
        "--outcome=y",
        "--point=p*",
    ]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"pr\xe9vu" in printed
