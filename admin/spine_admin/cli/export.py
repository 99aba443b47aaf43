"""`spinenode export`: every current measurement as a table."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from spine_admin.cli import choosing
from spine_admin.cli.errors import fail
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import progress


def export(
    form: Annotated[Literal["csv", "json"], typer.Option("--format", help="The format.")] = "csv",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write here, not to standard output."),
    ] = None,
    deidentify: Annotated[
        bool,
        typer.Option("--deidentify", help="Leave out names, ids, UIDs, accession numbers, dates."),
    ] = False,
    name: Annotated[str | None, typer.Option(help="One measurement, such as cobb_angle.")] = None,
    level: Annotated[str | None, typer.Option(help="One level, such as L4-L5, or none.")] = None,
    at_least: Annotated[float | None, typer.Option(help="The lowest value.")] = None,
    below: Annotated[float | None, typer.Option(help="Only values under this.")] = None,
    contrast: Annotated[str | None, typer.Option(help="T2, T1 or unknown.")] = None,
    position: Annotated[
        str | None, typer.Option(help="neutral, flexion, extension or unknown.")
    ] = None,
    min_age: Annotated[int | None, typer.Option(help="The youngest age, in years.")] = None,
    max_age: Annotated[int | None, typer.Option(help="The oldest age, in years.")] = None,
    sex: Annotated[Literal["F", "M", "O"] | None, typer.Option(help="As DICOM has it.")] = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    config: Config = None,
    data: Data = None,
) -> None:
    """Export the current measurements, one a row.

    Examples:
      spinenode export --format csv > all.csv
      spinenode export --name dural_sac_area --level L4-L5 --below 75 --deidentify --out sac.csv
    """
    from spine_admin import exporting
    from spine_db.queries import measurements

    wanted = choosing.make_filter(
        measurements.MeasurementFilter,
        name=name,
        level=level,
        at_least=at_least,
        below=below,
        sex=sex,
        contrast=contrast,
        position=position,
        min_age=min_age,
        max_age=max_age,
        since=since,
        until=until,
    )
    database = open_node(config, data=data).database
    rows = exporting.rows(database, wanted, deidentify=deidentify)
    with database.read() as session:
        if name or level:
            known = measurements.catalogue(session)
            levels = {at for entry in known if name in (None, entry.name) for at in entry.levels}
            _warn_unless_among(name, [entry.name for entry in known])
            _warn_unless_among(level, [*sorted(levels), measurements.NO_LEVEL])
        if sys.stderr.isatty() and (out or not sys.stdout.isatty()):
            rows = progress(rows, measurements.count(session, wanted), "Exporting")
    exporting.record_export(database, choosing.actor(), wanted, deidentify=deidentify)
    pieces = (piece.encode() for piece in exporting.encode(rows, form, deidentify=deidentify))
    if out:
        _write_whole(out, pieces)
    else:
        sys.stdout.buffer.writelines(pieces)


def _warn_unless_among(word: str | None, known: list[str]) -> None:
    if word and word not in known:
        typer.echo(f"No measurement here has {word!a}. There are: {', '.join(known)}.", err=True)


def _write_whole(file: Path, pieces: Iterable[bytes]) -> None:
    """Half a table would pass for a whole one, so the file gets its name last."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        try:
            with partial.open("wb") as stream:
                stream.writelines(pieces)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        fail(f"Cannot write {file}: {error.strerror}.")
