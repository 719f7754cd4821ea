"""The log of a command that runs for long: a line for each event, with its time, level and topic."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

topic: ContextVar[str | None] = ContextVar("topic", default=None)  # tasks and their threads inherit it


def _time_of(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        about = f"[{name}] " if (name := topic.get()) else ""
        message = "\\n".join(record.message.splitlines())  # a quoted value must not pass for another event
        return f"{_time_of(record)} {record.levelname} {about}{message}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time_of(record),
            "level": record.levelname.lower(),
            "topic": topic.get(),
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


FORMATS = {"text": TextLines, "json": JsonLines}
