"""Phrases that the command line and the dashboard share."""

from collections.abc import Iterable, Mapping
from typing import Any

from spine_models.summary import capital, plain


def person(name: str) -> str:
    """A DICOM person name as it is read: "Phantom^Lumbar" is "Phantom, Lumbar"."""
    groups = (group.split("^") for group in name.split("="))
    written = (", ".join(filter(None, [p[0], " ".join(p[1:]).strip()])) for p in groups)
    return plain(" / ".join(filter(None, written)))


def problems(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as sentences, without the values that caused them."""
    found = []
    for error in errors:
        where = ".".join(
            str(part) for part in error["loc"] if part not in ("query", "body", "path")
        )
        what = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            what = "there is no such field"
        found.append(f"{where}: {what[0].lower()}{what[1:]}." if where else f"{capital(what)}.")
    return plain(" ".join(found[:5]))


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
