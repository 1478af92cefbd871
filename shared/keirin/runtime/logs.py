"""The log that all services share: plain lines on a terminal, and one JSON object a line anywhere else."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain() if sys.stderr.isatty() else _Json())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for chatty in ("alembic", "botocore", "celery", "kombu", "tornado.access"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


@contextmanager
def about(**subject: object) -> Iterator[None]:
    """Add these fields, such as a job's id, to whatever is logged meanwhile."""
    known = {name: value for name, value in subject.items() if value is not None}
    earlier = _subject.set({**(_subject.get() or {}), **known})
    try:
        yield
    finally:
        _subject.reset(earlier)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.processName,
            "message": record.getMessage(),
            **(_subject.get() or {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        subject = "".join(f" {name}={value}" for name, value in (_subject.get() or {}).items())
        return f"{self.formatTime(record)} {record.levelname} {record.processName} {record.message}{subject}"
