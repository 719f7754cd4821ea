"""What commands print: tables for people, JSON for scripts, progress bars and plots."""

import html
import math
import numbers
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamcode.files.output import open_output

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Spell out control codes, so that text from a file cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], str(text))


def say(text: str = "") -> None:
    print("\n".join(map(plain, text.split("\n"))), flush=True)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def format_number(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, numbers.Integral):
        return f"{value:,}"
    return f"{value:,.0f}" if math.isfinite(value) and 1e4 <= abs(value) + 0.5 < 1e15 else f"{value:.4g}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print rows for people. Numbers are rounded and aligned right, and text is never taken as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def is_number(value: object) -> bool:
        return value is None or (isinstance(value, numbers.Real) and not isinstance(value, bool))

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        numeric = any(row[position] is not None and is_number(row[position]) for row in rows)
        table.add_column(
            Text(plain(header)), justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in rows:
        table.add_row(*(Text(format_number(value) if is_number(value) else plain(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(Text(plain(title), style="bold"))
    console.print(table)


def print_json(value: object) -> None:
    """Print JSON. Arrays become lists, times ISO 8601 text, and NaN and infinities null."""
    import msgspec

    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value, enc_hook=_to_builtin)) + b"\n")
    sys.stdout.buffer.flush()


def _to_builtin(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "dtype"):
        return str(value)
    if value.dtype.kind in "Mm":
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.tolist()


@contextmanager
def progress(label: str, total: float | None = None, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal's standard error, and yield the function that advances it."""
    if not (shown and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(plain(label), total=total)
        yield lambda amount: bars.advance(task, amount)


def plot_text(text: object) -> str:
    """Escape users' text for a plotly title or label, which would take it as HTML or as a template."""
    return html.escape(plain(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def write_plot(figure: Any, path: str | Path, force: bool) -> None:
    """Write a plotly figure as one page that needs no network."""
    page = figure.to_html(include_plotlyjs=True, config={"displaylogo": False, "responsive": True})
    with open_output(path, force) as file:
        file.write(page.encode())
