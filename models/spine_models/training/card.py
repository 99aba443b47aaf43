"""The card that travels in a model's folder."""

import json
from typing import Any

from spine_models.findings import DISCLAIMER
from spine_models.kind import Kind
from spine_models.training.jobs import TrainingJob


def write_card(kind: Kind[Any], job: TrainingJob) -> None:
    """Describe the model that the job made, in `card.md` beside its weights."""
    folder = kind.folder(job.out)
    parts = folder.manifest.parts
    lines = [
        f"# {kind.title} model {folder.algorithm(kind.algorithm).version}",
        f"{kind.algorithm}, trained with the recipe `{job.recipe.name}` on the data in a folder "
        f"named `{job.data.resolve().name}`, split by patient.",
        f"Digest: `{folder.manifest.digest}`",
        f"Its results: {DISCLAIMER} Measure it on your own test patients before you use it, with "
        f"`spinenode models compare {kind.name} FOLDER DATA`.",
        "The terms of its training data apply to it. So do those of the model that a fine-tuned "
        "network started from, which that model's card gives.",
        "## Networks",
        "| network | SHA-256 of the weights | settings |\n|---|---|---|\n"
        + "\n".join(
            f"| {name} | `{part.sha256}` | `{json.dumps(part.settings)}` |"
            for name, part in parts.items()
        ),
        "## Calibration",
        f"```json\n{json.dumps(folder.manifest.calibration)}\n```",
    ]
    (job.out / "card.md").write_text("\n\n".join(lines) + "\n", encoding="utf-8")
