import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from streamcode.cli.options import TableFile, TableOptions, reads_table
from streamcode.cli.output import print_json, print_table
from streamcode.errors import OptionError
from streamcode.files.output import open_output


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(OptionError, match="--force"), open_output(path):
        pass
    with pytest.raises(ZeroDivisionError), open_output(path, force=True) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_users_text_stays_text_in_a_table(capsys):
    print_table(["[bold]name", "value"], [["[/x]\x1b[2J", 12345.678], ["b", None]], title="[red]")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("[bold]name", r"[/x]\x1b[2J", "12,346", "[red]"))


def test_json_takes_arrays_and_has_no_nan(capsys):
    print_json(
        {"x": np.array([1.5, np.nan]), "n": np.int8(3), "f": np.float64(2), "t": np.datetime64(0, "ns")}
    )
    assert json.loads(capsys.readouterr().out) == {
        "x": [1.5, None],
        "n": 3,
        "f": 2,
        "t": "1970-01-01T00:00:00",
    }


def test_table_options_reach_the_command():
    app, seen = typer.Typer(), []

    @app.command()
    @reads_table
    def command(file: TableFile, table_options: TableOptions, size: int = 1):
        seen.append((file, table_options, size))

    CliRunner().invoke(app, ["f", "--delimiter", "tab", "--no-header", "--missing", "-999", "--size", "2"])
    assert seen == [("f", TableOptions(delimiter="\t", header=False, missing=("-999",)), 2)]


def test_a_live_output_appears_at_its_first_flush_and_spares_the_old_file_until_then(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), open_output(path, force=True, atomic=False):
        raise ZeroDivisionError
    with path.open("rb") as old:
        with pytest.raises(ZeroDivisionError), open_output(path, force=True, atomic=False) as file:
            file.write(b"new")
            file.flush()
            raise ZeroDivisionError
        assert (old.read(), [each.read_bytes() for each in tmp_path.iterdir()]) == (b"old", [b"new"])


def test_a_private_input_gives_private_outputs(run):
    Path("in").write_bytes(b"x\n1\n")
    Path("in").chmod(0o600)
    run("compress in")
    run("decompress in.sc -o out")
    assert {path.stat().st_mode & 0o777 for path in Path().iterdir()} == {0o600}


def test_the_input_is_known_behind_a_link_or_a_redirection(streamcode, tmp_path):
    path, link = tmp_path / "in", tmp_path / "link"
    path.write_bytes(b"x\n1\n")
    link.symlink_to(path)
    with path.open("a+") as file:
        results = [
            streamcode("compress", path, "-o", link, "--force"),
            streamcode("compress", "-", "-o", path, "--force", stdin=file),
            streamcode(
                "compress", path, "-o", "-", capture_output=False, stdout=file, stderr=subprocess.PIPE
            ),
        ]
    assert all("is the input" in each.stderr for each in results)
    assert path.read_bytes() == b"x\n1\n"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("compres x", 2, "'compress'"),
        ("compress x --level best", 2, "see streamcode compress --help"),
        ("inspect no\x1bfile", 1, r"no\x1bfile: No such file"),
    ],
)
def test_a_mistake_on_the_command_line_takes_one_line(streamcode, line, status, words):
    result = streamcode(*line.split())
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1)
    assert words in result.stderr
