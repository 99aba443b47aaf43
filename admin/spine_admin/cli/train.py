"""`spinenode train` and `spinenode evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spine_admin.cli.errors import fail
from spine_admin.cli.options import Config, Data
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
    from spine_models.training.jobs import Evaluation

Blur = Annotated[float, typer.Option(min=0, help="Blur the images: Gaussian σ in pixels.")]
Noise = Annotated[float, typer.Option(min=0, help="Add noise: σ in grey levels of 255.")]
Brightness = Annotated[float, typer.Option(min=0.01, help="Multiply the grey levels.")]


def train(
    kind_name: KindName,
    labelled: Labelled = None,
    reviewed: Reviewed = False,
    out: Annotated[Path, typer.Option(help="The model folder to make or go on with.")] = Path(
        "spinenode-model"
    ),
    recipe: Annotated[
        str, typer.Option(help="default (fine-tune), shipped, paper, or a TOML file.")
    ] = "default",
    stage: Annotated[list[str] | None, typer.Option(help="Run only this stage.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="STAGE.KEY=VALUE", help="Change a line of the recipe."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="A time budget, shared among the networks.")
    ] = None,
    base: Annotated[
        Path | None, typer.Option(help="The model to fine-tune, if not the shipped one.")
    ] = None,
    fold: Annotated[int | None, typer.Option(min=0, help="Hold out this fold.")] = None,
    blur: Blur = 0,
    noise: Noise = 0,
    brightness: Brightness = 1,
    device: Device = "auto",
    config: Config = None,
    data: Data = None,
) -> None:
    """Train a model. Run the same command again to go on after an interruption.

    Example: spinenode train lumbar --reviewed --out my-model --minutes 20
    """
    from dicom_node.images.mr import read_slices
    from spine_models.training.card import write_card
    from spine_models.training.jobs import Corruption, Recipe, TrainingJob

    kind = named_kind(kind_name)
    recipes = {file.stem: file for file in kind.recipes.glob("*.toml")}
    if recipe not in recipes and not Path(recipe).is_file():
        fail(f"--recipe must be a TOML file or one of {', '.join(sorted(recipes))}.", 2)
    with training_errors(), labelled_folder(kind, labelled, reviewed, config, data) as cases:
        plan = Recipe.read(recipes.get(recipe, Path(recipe)), overrides or ())
        stages = plan.ordered(stage or ())
        job = TrainingJob(
            data=cases,
            out=out,
            recipe=plan.within(minutes, stages) if minutes else plan,
            stages=stages,
            base=base,
            fold=fold,
            corruption=Corruption(blur=blur, noise=noise, brightness=brightness),
            device=device,
            read_dicom=read_slices,
        )
        kind.train(job)
        write_card(kind, job)
    typer.echo(f"The model is in {out}.")


def evaluate(
    kind_name: KindName,
    labelled: Labelled = None,
    reviewed: Reviewed = False,
    model: Annotated[
        list[Path] | None,
        typer.Option(help="A model folder, or one for each fold. The shipped model by default."),
    ] = None,
    split: Annotated[Literal["validation", "test"], typer.Option(help="The patients.")] = "test",
    out: Annotated[Path, typer.Option(help="Where plots and figures.json go.")] = Path(
        "spinenode-evaluation"
    ),
    blur: Blur = 0,
    noise: Noise = 0,
    brightness: Brightness = 1,
    device: Device = "auto",
    config: Config = None,
    data: Data = None,
) -> None:
    """Measure a model's errors against labels, and draw its worst cases.

    Example: spinenode evaluate lumbar data/ --model my-model
    """
    from dicom_node.images.mr import read_slices
    from spine_models.training.jobs import Corruption, EvaluationJob

    kind = named_kind(kind_name)
    with training_errors(), labelled_folder(kind, labelled, reviewed, config, data) as cases:
        out.mkdir(parents=True, exist_ok=True)
        evaluation = kind.evaluate(
            EvaluationJob(
                data=cases,
                out=out,
                models=tuple(model or ()),
                split=split,
                corruption=Corruption(blur=blur, noise=noise, brightness=brightness),
                device=device,
                read_dicom=read_slices,
            )
        )
        (out / "figures.json").write_text(evaluation.model_dump_json(indent=1))
    _print_figures(evaluation)
    typer.echo(f"Plots and figures.json are in {out}.")


def _print_figures(evaluation: "Evaluation") -> None:
    from itertools import groupby

    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False)
    for group, figures in groupby(evaluation.figures, lambda figure: figure.group):
        numbers = (Column(name, justify="right") for name in ("value", "95% interval", "cases"))
        table = Table("figure", *numbers, title=group, title_justify="left", box=None)
        for figure in figures:
            interval = "{:.2f} to {:.2f}".format(*figure.interval) if figure.interval else ""
            value = f"{figure.value:.2f} {figure.unit}"
            table.add_row(figure.name, value, interval, str(figure.cases))
        console.print(table, "")
    for note in evaluation.notes:
        console.print(note)
