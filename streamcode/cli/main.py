"""The `streamcode` command: finds the subcommand, and turns errors into one line."""

import gc
import logging
import sys
from importlib import import_module

import typer

from streamcode.errors import StreamcodeError

# Each is a function in the module of the same name, which imports what is heavy only when it runs.
COMMANDS: tuple[str, ...] = (
    # files
    "compress",
    "decompress",
    "inspect",
    # service
    "serve",
    "publish",
    "restore",
    "estimate",
    "demo",
    # forecasts
    "forecast",
    "score",
    # analysis
    "explain",
    "threshold",
)


def _about() -> None:
    """Compress, forecast and score numeric streams with one online model."""


def application() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_about)
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"streamcode.cli.{name}"), name))
    return app


def main() -> None:
    gc.set_threshold(100_000)  # importing numba makes many objects and little garbage
    log = logging.getLogger("streamcode")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        application()(prog_name="streamcode")
    except (StreamcodeError, OSError) as error:
        sys.exit(f"streamcode: {error}")
    finally:
        gc.freeze()  # spares a collection at exit
