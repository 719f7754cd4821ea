"""The options that the Kafka commands share."""

import json
import os

import pytest
import typer

from streamcode.cli.main import application
from streamcode.errors import DataError, OptionError
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.publish.file_records import FileRecords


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


@pytest.mark.parametrize("hosts", ["", ":9092", "a:1,", "PLAINTEXT://a:1", "user:hunter2@a:1"])
def test_what_is_no_list_of_brokers_is_refused_and_no_password_is_shown(hosts):
    with pytest.raises(OptionError, match="--kafka") as refusal:
        Cluster(hosts)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "epoch", ["1792915200.25", "1792915200250", "1792915200250000", "1792915200250000001"]
)
def test_a_time_column_may_hold_epochs_in_any_unit(epoch, tmp_path):
    (tmp_path / "t.csv").write_text(f"ts,flow\n{epoch},1\n")
    ((record,),) = FileRecords(str(tmp_path / "t.csv"), time_column="ts").blocks()
    assert record.timestamp == 1792915200250


@pytest.mark.parametrize("cell", ["", "2026", "-5"])
def test_a_time_column_with_another_number_or_a_gap_names_the_row(cell, tmp_path):
    (tmp_path / "t.csv").write_text(f"ts,flow\n1792915200,1\n{cell},2\n")
    with pytest.raises(DataError, match="row 2 of column 'ts'"):
        list(FileRecords(str(tmp_path / "t.csv"), time_column="ts").blocks())
