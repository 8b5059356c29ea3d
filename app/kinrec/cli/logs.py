"""Log lines on standard error: text for people, or one JSON object a line."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any


def log_to_stderr(style: str = "text") -> None:
    """The style "auto" is text at a terminal, and JSON elsewhere."""
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if as_json else _TextLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("kinrec").setLevel(logging.INFO)


def logs_are_json() -> bool:
    return any(isinstance(handler.formatter, _JsonLines) for handler in logging.root.handlers)


class _TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [self.formatTime(record, "%H:%M:%S"), record.levelname, record.getMessage()]
        words += [f"{name}={value}" for name, value in getattr(record, "fields", {}).items()]
        return "\n".join(filter(None, [" ".join(words), _trace(record)]))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if trace := _trace(record):
            line["exception"] = trace
        return json.dumps(line)


def _trace(record: logging.LogRecord) -> str:
    """Where an exception came from, without its text: a KeyError, say, quotes an id."""
    error = record.exc_info[1] if record.exc_info else None
    if error is None:
        return ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
