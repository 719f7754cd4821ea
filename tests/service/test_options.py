"""The options that the Kafka commands share."""

import json
import os

import pytest
import typer

from streamcode.cli.main import application


def options_of(name):
    command = typer.main.get_command(application()).commands[name]
    return [each for each in command.params if each.param_type_name == "option"]


@pytest.mark.parametrize("name", ["serve", "publish", "restore", "estimate", "demo"])
def test_every_option_is_a_variable(name):
    flags = [each.opts[0] for each in options_of(name)]
    variables = [f"STREAMCODE_{flag[2:].upper().replace('-', '_')}" for flag in flags]
    assert [each.envvar for each in options_of(name)] == variables != []


def test_the_variables_leave_other_commands_alone():
    assert {each.envvar for each in options_of("forecast")} == {None}


async def test_a_variable_says_how_to_read_a_table(rig, streamcode, tmp_path):
    (tmp_path / "t.csv").write_text("flow,level\n1,-999\n2,3\n")
    variables = os.environ | {"STREAMCODE_MISSING": "-999", "STREAMCODE_KAFKA": rig.address}
    streamcode("publish", tmp_path / "t.csv", "--topic", rig.input, env=variables, check=True)
    assert [json.loads(record[3])["level"] for record in await rig.sent()] == [None, 3]
