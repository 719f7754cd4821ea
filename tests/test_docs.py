"""The docs' examples run, their commands exist, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from streamcode.cli.main import application

ROOT = Path(__file__).parent.parent
PAGES = {str(page.relative_to(ROOT)): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


def blocks(page):
    """Each fenced block's opening line and its text, behind enough blank lines to keep the line numbers."""
    text = PAGES[page].read_text(encoding="utf-8")
    return [
        (found[1].strip(), "\n" * text.count("\n", 0, found.start(2)) + found[2])
        for found in FENCE.finditer(text)
    ]


RUN = {"python", 'sh title="example"'}


@pytest.mark.parametrize("page", [page for page in PAGES if RUN & dict(blocks(page)).keys()])
def test_examples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for opening, code in blocks(page):
        if opening == "python":
            exec(compile(code, PAGES[page], "exec"), names)
        elif opening in RUN:
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_exist(page):
    commands = typer.main.get_command(application()).commands
    shell = "".join(code for opening, code in blocks(page) if re.match("sh|bash|console", opening))
    calls = re.findall(
        r"(?:^|\$ |\| |bin/)streamcode ([a-z]+)([^|#\n]*)", shell.replace("\\\n", ""), re.MULTILINE
    )
    for name, arguments in calls:
        known = {option for each in commands[name].params for option in [*each.opts, *each.secondary_opts]}
        assert set(re.findall(r" (--[a-z-]+)", arguments)) <= known | {"--help"}, (
            f"streamcode {name}{arguments}"
        )


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub("`.*?`", "", FENCE.sub("", PAGES[page].read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
