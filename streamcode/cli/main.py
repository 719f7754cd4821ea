"""The `streamcode` command: finds the subcommand, and turns errors into one line."""

import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperOption

from streamcode.cli.output import note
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
    "verify",
    "offload",
    "estimate",
    "demo",
    # forecasts
    "forecast",
    "anomalies",
    "score",
    # analysis
    "explain",
    "threshold",
)


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=list(args))[2]
        for each in given:
            single = isinstance(each, TyperOption) and not each.multiple
            if (
                single
                and given.count(each) > 1
                and (each.secondary_opts or not getattr(each, "is_flag", False))
            ):
                ctx.fail(f"{'/'.join(each.opts + each.secondary_opts)} can be given only once")
        return super().parse_args(ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("streamcode", version("streamcode"))
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compress, forecast and score numeric streams by one criterion: code length."""


def application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_about)
    for name in COMMANDS:
        app.command(name, cls=_Command)(getattr(import_module(f"streamcode.cli.{name}"), name))
    return app


def main() -> None:
    gc.set_threshold(100_000)  # importing numba makes many objects and little garbage
    # Arrow's own pool keeps what has been freed, and doubles the time to read a large table.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold what the locale cannot spell
    log = logging.getLogger("streamcode")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        sys.exit(application()(sys.argv[1:] or ["--help"], prog_name="streamcode", standalone_mode=False))
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        advice = f"see {context.command_path if context else 'streamcode'} --help"
        _fail(
            f"{error.format_message().replace('Value error, ', '').rstrip('.')} ({advice})", error.exit_code
        )
    except StreamcodeError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        _fail("out of memory")
    finally:
        gc.freeze()  # spares a collection at exit


def _fail(message: str, status: int = 1) -> NoReturn:
    note(f"streamcode: {message}")
    sys.exit(status)
