"""`spinenode analyze`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import Config, read_settings


def analyze(
    paths: Annotated[
        list[Path], typer.Argument(exists=True, metavar="PATH...", help="DICOM files or folders.")
    ],
    out: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Gets a folder for each study.")
    ],
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Use this model for its kind.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    config: Config = None,
) -> None:
    """Measure the studies in files and folders, with no server.

    Writes findings.json and the DICOM results to DIR/<StudyInstanceUID>/. Exits with 0 if it ran,
    declined studies included, and with 1 if the software failed on a study.

    Example: spinenode analyze cd-export/ --out results
    """
    from rich.console import Console
    from rich.progress import track

    from spine_admin.result_files import folder_name, write_objects
    from spine_models.findings import Status
    from spine_models.folder import ModelError
    from spine_models.summary import plain
    from spine_workers import logs
    from spine_workers.analysis import analyse, files_under, survey
    from spine_workers.models import Models

    settings = read_settings(config, device=device)
    logs.configure("analyze", "debug" if settings.log_level == "debug" else "error")
    errors = Console(stderr=True)
    bar = {"console": errors, "transient": True, "disable": not errors.is_terminal}
    statuses: Counter[Status] = Counter()
    folders: Counter[str] = Counter()
    with plainly(ModelError, OSError):
        out.mkdir(parents=True, exist_ok=True)
        models = Models(settings.models, settings.device, model or ())
        found = survey(track(files_under(paths), "Reading", **bar))  # type: ignore[arg-type]
        for file, reason in found.unreadable.items():
            typer.echo(plain(f"{file}: {reason}"))
        for case in track(found.cases, "Measuring", **bar):  # type: ignore[arg-type]
            analysis = analyse(case, models, settings.thresholds, editable=settings.editable)
            name = folder_name(case.study_uid)
            folders[name] += 1  # a UID may hold both kinds, or two patients
            folder = out / f"{name}_{folders[name]}".removesuffix("_1")
            write_objects(folder, analysis.objects)
            json = analysis.findings.model_dump_json()
            (folder / "findings.json").write_text(json + "\n", encoding="utf-8")
            statuses[analysis.findings.status] += 1
            print(f"{folder}\n  {analysis.findings.summary}")  # stays above the progress bar
    counts = [f"{count} {status}" for status, count in statuses.items()] or ["none found"]
    typer.echo(f"Studies: {', '.join(counts)}.")
    if statuses[Status.FAILED]:
        fail("Set SPINENODE_LOG_LEVEL=debug to see where the software failed.")
