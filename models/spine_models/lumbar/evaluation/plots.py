"""Bland-Altman plots, and pictures of the worst slices."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spine_models.findings import UNIT_SYMBOLS
from spine_models.lumbar.evaluation.accuracy import Outcome
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.measurements import DEFINITIONS

WORST = 4
MARGIN_MM = 12


def bland_altman(groups: Mapping[str, Sequence[Outcome]], file: Path) -> None:
    """The lines are the bias and the 95% limits of agreement of the largest group."""
    figure = Figure((10, 8), layout="constrained")
    for axes, name in zip(figure.subplots(2, 2).flat, Indices._fields, strict=True):
        for group, outcomes in groups.items():
            means = [(outcome[name].value + outcome.label(name)) / 2 for outcome in outcomes]
            axes.scatter(means, [outcome.error(name) for outcome in outcomes], 12, label=group)
        errors = np.array([outcome.error(name) for outcome in max(groups.values(), key=len)])
        for spreads in (-1.96, 0, 1.96):
            level = errors.mean() + spreads * errors.std()
            axes.axhline(level, color="grey", linestyle="--" if spreads else "-")
        unit = UNIT_SYMBOLS[DEFINITIONS[name].unit].strip()
        axes.set(
            title=DEFINITIONS[name].label,
            xlabel=f"mean of model and label ({unit})",
            ylabel=f"model − label ({unit})",
        )
    figure.axes[0].legend()
    figure.savefig(file)


def worst_cases(outcomes: Sequence[Outcome], file: Path) -> None:
    """A row for each index, with the slices where its error is largest."""
    figure = Figure((3.2 * WORST, 14), layout="constrained")
    figure.suptitle("The largest errors: the model in orange, the label in blue")
    for row, name in zip(figure.subplots(4, WORST), Indices._fields, strict=True):
        errors = [abs(outcome.error(name)) for outcome in outcomes]
        for axes in row:
            axes.set_axis_off()
        for axes, place in zip(row, np.argsort(errors)[::-1], strict=False):
            outcome = outcomes[place]
            case, drawn = outcome.case, [np.array(o.points) for o in outcome.assessment.outlines]
            rows, columns = case.pixels.shape
            white = np.percentile(case.pixels, 99)
            axes.imshow(case.pixels, "gray", vmax=white, extent=(0, columns, rows, 0))
            for outlines, colour in ((case.section or (), "deepskyblue"), (drawn, "orange")):
                for outline in outlines:
                    axes.fill(*outline.T, fill=False, edgecolor=colour, linewidth=0.9)
            margin = MARGIN_MM / np.array(case.spacing_mm)
            (left, top), (right, bottom) = (
                np.vstack(drawn).min(0) - margin,
                np.vstack(drawn).max(0) + margin,
            )
            axes.set(
                xlim=(left, right),
                ylim=(bottom, top),
                aspect=case.spacing_mm[1] / case.spacing_mm[0],
            )
            value = outcome[name]
            title = f"{case.name}\n{value.label} {value.text}, label {outcome.label(name):.1f}"
            axes.set_title(title, fontsize=9, parse_math=False)
    figure.savefig(file)
