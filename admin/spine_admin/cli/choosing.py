"""The arguments and options by which commands choose studies, and who is giving the command."""

import getpass
import os
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from spine_admin.cli.errors import fail
from spine_admin.cli.training_data import named_kind

if TYPE_CHECKING:
    from spine_db.queries.asking import Filter
    from spine_db.queries.studies import StudySummary
    from spine_workers.node import Node

FilterT = TypeVar("FilterT", bound="Filter")

_DAY = {"formats": ["%Y-%m-%d"], "metavar": "YYYY-MM-DD"}
Since = Annotated[datetime | None, typer.Option(help="The earliest study date.", **_DAY)]
Until = Annotated[datetime | None, typer.Option(help="The latest study date.", **_DAY)]
Accession = Annotated[str | None, typer.Option(help="The accession number.")]
Patient = Annotated[str | None, typer.Option(help="A patient id, or the start of a name.")]
KindName = Annotated[str | None, typer.Option("--kind", help="lumbar or cervical.")]
Status = Annotated[
    Literal["waiting", "running", "measured", "declined", "failed"] | None,
    typer.Option(help="Only studies in this state."),
]
Studies = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="STUDY...",
        help="Study Instance UIDs, or ids from `studies list`.",
        show_default=False,
    ),
]


def make_filter(kind_of_filter: type[FilterT], /, **options: object) -> FilterT:
    """Exits with status 2 if an option is wrong."""
    from pydantic import ValidationError

    from spine_admin.wording import problems

    try:
        return kind_of_filter.model_validate(options)
    except ValidationError as error:
        fail(problems(error.errors()), 2)


def check_kind(name: str | None) -> None:
    """For when nothing matches. Asking sooner would cost every search the import of the kinds."""
    if name:
        named_kind(name)


def studies_named(node: "Node", names: Iterable[str]) -> list["StudySummary"]:
    """Exits with status 1, before anything is changed, if one is unknown."""
    from spine_db.queries import studies

    found: dict[int, StudySummary] = {}
    with node.database.read() as session:
        for name in names:
            if not (matches := studies.named(session, name)):
                fail(f"There is no study {name!a}. Find it with `spinenode studies list`.")
            found |= {study.id: study for study in matches}
    return list(found.values())


def actor() -> str:
    """The system's user, as the audit trail names them."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()} (command line)"
