"""The commands that fetch studies from the archive."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spine_admin.cli.choosing import actor
from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import say

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from spine_db.tables import Pull
    from spine_workers.pull_criteria import Criteria

app = typer.Typer(no_args_is_help=True, help="List, resume and cancel pulls.")

Number = Annotated[int, typer.Argument(min=1, max=2**31, help="As `pulls list` shows it.")]
Detach = Annotated[bool, typer.Option("--detach", help="Do not wait; the node goes on alone.")]


def _day(flag: str, help_: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d", "%Y%m%d"], metavar="DATE", help=help_)


def _file(help_: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=help_)


def pull(
    config: Config = None,
    data: Data = None,
    accession: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBER", help="An accession number. Repeat for several."),
    ] = None,
    accession_file: Annotated[Path | None, _file("Accession numbers, one a line.")] = None,
    patient: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A patient id. Repeat for several.")
    ] = None,
    patient_file: Annotated[Path | None, _file("Patient ids, one a line.")] = None,
    first: Annotated[datetime | None, _day("--from", "The first study date.")] = None,
    last: Annotated[
        datetime | None, _day("--to", "The last. A range alone ends yesterday by default.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="lumbar (MR) or cervical (CR and DX).",
            show_default="both",
        ),
    ] = None,
    description: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only such study descriptions, as in '*spine*'."),
    ] = None,
    per_hour: Annotated[
        int,
        typer.Option(min=1, max=10**6, metavar="N", help="The most studies to fetch in an hour."),
    ] = 1200,
    send: Annotated[
        bool, typer.Option("--send", help="Send the results, into studies that may be signed.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the studies.")] = False,
    detach: Detach = False,
) -> None:
    """Have the running node fetch studies from its archive and measure them, behind live ones.

    Example: spinenode pull --from 2024-01-01 --description '*spine*'
    """
    from spine_admin.cli import pull_progress
    from spine_db import pulls

    accessions = (*(accession or ()), *_lines(accession_file))
    patients = (*(patient or ()), *_lines(patient_file))
    # Today's studies may be on their way here, and once pulled they would send nothing.
    yesterday = None if accessions or patients else date.today() - timedelta(days=1)
    criteria = _criteria(
        accessions=tuple(dict.fromkeys(accessions)),
        patient_ids=tuple(dict.fromkeys(patients)),
        first=first and first.date(),
        last=last.date() if last else yesterday,
        kinds=tuple(dict.fromkeys(kind or ())),
        descriptions=description or (),
    )
    node = open_node(config, data=data)
    if node.settings.archive is None:
        fail('Name the PACS to pull from in the settings: archive = "AET@HOST:PORT".', 2)
    if dry_run:
        from dicom_node.network.errors import Unreachable

        with plainly(Unreachable):
            pull_progress.count(node, node.settings.archive, criteria)
        return
    with node.database.write() as session:
        wanted = criteria.model_dump(mode="json")
        number = pulls.request(session, wanted, send=send, per_hour=per_hour, actor=actor()).id
    fate = "go to the destinations" if send else "stay here"
    say(f"Pull {number}: {criteria}. Its results {fate}.")
    if not detach:
        raise typer.Exit(pull_progress.follow(node, number))


@app.command("list")
def list_(config: Config = None, data: Data = None) -> None:
    """Show the last 50 pulls and how far they are."""
    from spine_admin.cli import pull_progress

    pull_progress.show_recent(open_node(config, data=data), 50)


@app.command()
def resume(
    number: Number, config: Config = None, data: Data = None, detach: Detach = False
) -> None:
    """Watch a pull again. If it was cancelled it goes on, and what failed is tried again."""
    from spine_admin.cli import pull_progress
    from spine_db import pulls

    node = open_node(config, data=data)
    with node.database.write() as session:
        pulls.resume(session, _find(session, number), actor())
    if not detach:
        raise typer.Exit(pull_progress.follow(node, number))


@app.command()
def cancel(number: Number, config: Config = None, data: Data = None) -> None:
    """Fetch no more. What has come is still measured."""
    from spine_db import pulls

    with open_node(config, data=data).database.write() as session:
        pulls.cancel(session, found := _find(session, number), actor())
    typer.echo(f"Pull {number} is {found.state}.")


def _find(session: "Session", number: int) -> "Pull":
    from spine_db.tables import Pull

    found = session.get(Pull, number)
    return found if found and found.criteria else fail(f"There is no pull {number}.")


def _lines(file: Path | None) -> list[str]:
    if file is None:
        return []
    try:
        lines = [line for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeDecodeError):
        fail(f"Cannot read {file} as UTF-8 text.", 2)
    # With a range of dates, an empty list would otherwise mean every patient.
    return lines or fail(f"{file} is empty.", 2)


def _criteria(**fields: object) -> "Criteria":
    from pydantic import ValidationError

    from spine_workers.pull_criteria import Criteria

    try:
        return Criteria.model_validate(fields)
    except ValidationError as error:
        fail(f"Cannot pull: {error.errors()[0]['msg'].removeprefix('Value error, ')}.", 2)
