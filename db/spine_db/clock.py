"""The time, for everything that is stored. Hosts that share a database need clocks that agree."""

from datetime import UTC, datetime
from time import time_ns

__all__ = ["instant", "now", "time_ns"]


def instant(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def now() -> datetime:
    return instant(time_ns())
