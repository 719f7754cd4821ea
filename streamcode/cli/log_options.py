"""The options of the log, in the commands that run for long."""

import functools
import logging
from typing import Annotated, Any

import typer

from streamcode.cli.options import Command, takes
from streamcode.cli.service_options import option
from streamcode.errors import OptionError, StreamcodeError
from streamcode.service.logs import FORMATS

_LEVELS = ("debug", "info", "warning", "error")
log = logging.getLogger("streamcode")


def _start_log(
    form: Annotated[str, option("--log-format", "NAME", "text, or json for an object a line.")] = "text",
    level: Annotated[str, option("--log-level", "NAME", "debug, info, warning or error.")] = "info",
) -> str:
    form, level = form.lower(), level.lower()
    for flag, given, known in (("--log-format", form, FORMATS), ("--log-level", level, _LEVELS)):
        if given not in known:
            raise OptionError(f"{flag} is one of {', '.join(known)}, not {given!r}")
    log.setLevel(level.upper())
    for handler in log.handlers:
        handler.setFormatter(FORMATS[form]())
    return form


def keeps_log(command: Command) -> Command:
    """Give a command these options. In JSON, the error that ends it is a line of the log too."""

    @functools.wraps(command)
    def run(log_form: str, **arguments: Any) -> None:
        try:
            command(**arguments)
        except (StreamcodeError, OSError) as error:
            if log_form != "json":
                raise
            log.error("%s", error)
            raise typer.Exit(1) from None

    return takes("log_form", _start_log)(run)
