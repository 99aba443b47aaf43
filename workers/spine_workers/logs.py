"""Logs as JSON lines on standard error, with no patient's name, id or dates.

Studies appear by their row's id. An error appears as its type and stack, never its message, which
may quote a header or a row. Of other libraries, only those that never see a patient are heard.
"""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime

_OURS = ("spine_admin", "spine_workers", "dicom_node", "spine_db", "spine_models")
_TRUSTED = ("celery", "kombu", "uvicorn.error")
_FIELDS = ("study", "run", "job")


class _Formatter(logging.Formatter):
    def __init__(self, role: str, *, for_people: bool) -> None:
        super().__init__()
        self._role, self._for_people = role, for_people

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC)
        fields = {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info and (error := record.exc_info[1]):
            fields["error"] = type(error).__name__
            fields["stack"] = [
                f"{frame.filename}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        message = record.getMessage()
        if self._for_people:
            line = (
                f"{at.astimezone():%H:%M:%S} {record.levelname.lower():7} {self._role:9} {message}"
            )
            line += "".join(f" {name}={value}" for name, value in fields.items())
            return "".join(letter if letter.isprintable() else " " for letter in line)
        return json.dumps(
            {
                "time": at.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "process": self._role,
                "pid": record.process,
                "message": message,
                **fields,
            }
        )


def configure(role: str, level: str = "info") -> None:
    """Take over this process's logging. On a terminal the lines are plain text."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, for_people=sys.stderr.isatty()))
    handler.addFilter(_is_safe)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
    logging.captureWarnings(True)  # pydicom's quote the values that they complain of

    crash = logging.getLogger(__name__).critical
    sys.excepthook = lambda *error: crash("The process failed.", exc_info=error[1])
    threading.excepthook = lambda hook: crash("A thread failed.", exc_info=hook.exc_value)


def _is_safe(record: logging.LogRecord) -> bool:
    return record.name.startswith((*_OURS, *_TRUSTED))
