"""`spinenode models list`, `compare` and `use`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from spine_admin.cli.choosing import actor
from spine_admin.cli.errors import fail
from spine_admin.cli.options import Config, Data, open_node, read_settings
from spine_admin.cli.training_data import (
    Device,
    KindName,
    Labelled,
    Reviewed,
    labelled_folder,
    named_kind,
    training_errors,
)

if TYPE_CHECKING:
    from spine_models.training.comparison import Comparison
    from spine_models.training.jobs import Figure

app = typer.Typer(no_args_is_help=True, help="See, compare and switch the models that a node uses.")

ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model's folder or version, shipped or previous.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
def list_models(as_json: AsJson = False, config: Config = None, data: Data = None) -> None:
    """List the models that this node has used, marking the current ones."""
    from rich.console import Console
    from rich.table import Table

    from spine_workers.kinds import KINDS
    from spine_workers.models import SHIPPED, Models

    models = Models(read_settings(config, data=data).models)
    with training_errors():
        rows = [
            {
                "kind": kind.name,
                "version": models.folder(kind, name).algorithm(kind.algorithm).version,
                "shipped": name == SHIPPED,
                "current": name == models.history(kind)[-1],
            }
            for kind in KINDS.values()
            for name in dict.fromkeys(models.history(kind))
        ]
    if as_json:
        typer.echo(json.dumps(rows))
        return
    table = Table(*rows[0], box=None)
    for row in rows:
        table.add_row(*("yes" if value is True else str(value or "") for value in row.values()))
    Console().print(table)


@app.command()
def compare(
    kind_name: KindName,
    model: ModelName,
    labelled: Labelled = None,
    reviewed: Reviewed = False,
    as_json: AsJson = False,
    device: Device = "auto",
    config: Config = None,
    data: Data = None,
) -> None:
    """Set a candidate beside the current model, on the same test patients.

    Example: spinenode models compare lumbar my-model --reviewed
    """
    from dicom_node.images.mr import read_slices
    from spine_models.training import comparison
    from spine_models.training.jobs import EvaluationJob
    from spine_workers.models import Models

    kind = named_kind(kind_name)
    models = Models(read_settings(config, data=data).models)
    with training_errors(), TemporaryDirectory() as plots:
        folders = (models.current(kind).folder, models.folder(kind, model))
        with labelled_folder(kind, labelled, reviewed, config, data) as cases:
            current, candidate = (
                kind.evaluate(
                    EvaluationJob(
                        data=cases,
                        out=Path(plots),
                        models=(folder.path,),
                        device=device,
                        read_dicom=read_slices,
                        errors_only=True,
                    )
                )
                for folder in folders
            )
    if not (rows := comparison.compare(current, candidate)):
        fail("No test case was measured by both models.")
    if as_json:
        typer.echo(json.dumps([row.model_dump() for row in rows]))
    else:
        _print_comparison(rows)
        for note in dict.fromkeys((*current.notes, *candidate.notes)):
            typer.echo(note)


@app.command()
def use(kind_name: KindName, model: ModelName, config: Config = None, data: Data = None) -> None:
    """Switch the model. Workers follow from their next study; earlier results stay as they are.

    Example: spinenode models use lumbar my-model, and back: spinenode models use lumbar previous
    """
    from spine_db.timeline import audit
    from spine_workers.models import Models

    kind = named_kind(kind_name)
    node = open_node(config, data=data)
    models = Models(node.settings.models)
    with training_errors():
        models.use(kind, models.folder(kind, model))
        change = f"The {kind.name} model is now {models.current(kind).algorithm.version}."
    with node.database.write() as session:
        audit(session, actor(), "changed", detail=change)
    typer.echo(f"{change} `spinenode reprocess` measures earlier studies with it.")


def _print_comparison(rows: "list[Comparison]") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    def cell(figure: "Figure") -> str:
        interval = "\n({:.2f} to {:.2f})".format(*figure.interval) if figure.interval else ""
        return f"{figure.value:.2f} {figure.unit}{interval}"

    title = "Mean absolute error, with 95% intervals over patients"
    table = Table(Column(no_wrap=True), "current", "candidate", "difference", title=title, box=None)
    for row in rows:
        figures = (row.current, row.candidate, row.difference)
        table.add_row(f"{row.current.name}\n  {row.verdict}", *map(cell, figures))
    Console(markup=False).print(table)
    fullest = max(rows, key=lambda row: row.current.cases)
    typer.echo(
        f"{fullest.current.cases} cases of {fullest.patients} patients were measured by both, "
        f"{fullest.only_current} by the current model alone and "
        f"{fullest.only_candidate} by the candidate alone."
    )
