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


PARAMETERS = {name: each.params for name, each in typer.main.get_command(application()).commands.items()}
COMMANDS = {
    name: {option for each in parameters for option in [*each.opts, *each.secondary_opts]} | {"--help"}
    for name, parameters in PARAMETERS.items()
}
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def calls(page):
    """The commands in a page's shell examples, with their arguments."""
    shell = "".join(code for opening, code in blocks(page) if re.match("sh|bash|console", opening))
    return re.findall(
        r"(?:^|\$ |\| |bin/)streamcode ([a-z]+)([^|#\n]*)", shell.replace("\\\n", ""), re.MULTILINE
    )


def option_tables(page):
    """The options in the first column of each table of options."""
    tables = re.findall(r"^\| Option.*\n(?:\|.*\n)+", PAGES[page].read_text(encoding="utf-8"), re.MULTILINE)
    firsts = (" ".join(re.split(r"(?<!\\)\|", row)[1] for row in table.splitlines()) for table in tables)
    return [options for first in firsts if (options := set(OPTION.findall(first)))]


@pytest.mark.parametrize("page", list(filter(calls, PAGES)))
def test_commands_and_options_exist(page):
    for name, arguments in calls(page):
        assert set(OPTION.findall(arguments)) <= COMMANDS[name], f"streamcode {name}{arguments}"


@pytest.mark.parametrize("page", list(filter(option_tables, PAGES)))
def test_each_table_of_options_belongs_to_a_command(page):
    for options in option_tables(page):
        assert min((options - known for known in COMMANDS.values()), key=len) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_option(name):
    pages = [
        text
        for page in PAGES.values()
        if re.search(rf"(`|streamcode ){name}\b", text := page.read_text("utf-8"))
    ]
    words = set(re.findall(r"[\w-]+", " ".join(pages)))
    assert [
        each.opts for each in PARAMETERS[name] if each.opts[0][0] == "-" and words.isdisjoint(each.opts)
    ] == []


def test_links_lead_somewhere():
    for page in PAGES.values():
        prose = re.sub("`.*?`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"
