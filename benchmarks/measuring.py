"""All stages of a shipped model, beside the bare forward passes of the paper's network."""

from functools import partial

import torch

from benchmarks import studies
from benchmarks.timing import markdown, side_by_side
from spine_models.networks.dekr import NFDEKR, Architecture
from spine_models.networks.osbp import OSBPNet
from spine_workers.kinds import KINDS
from spine_workers.models import Models


@torch.inference_mode()
def _forward(network: torch.nn.Module, images: torch.Tensor, batch_size: int) -> None:
    for batch in images.split(batch_size):
        network(batch)


def report() -> str:
    models, rows = Models(device="cpu"), []
    papers = {"lumbar": (OSBPNet(), 168), "cervical": (NFDEKR(Architecture(), 20), 512)}
    five_levels = studies.lumbar(20)
    for kind, name, study in (
        ("lumbar", "one level", type(five_levels)(axial=five_levels.axial[:1])),
        ("lumbar", "five levels and a sagittal series", five_levels),
        ("cervical", "one film of 1000²", studies.cervical(1, 1000)),
        ("cervical", "three films of 2800²", studies.cervical(3)),
    ):
        assess = partial(models.current(KINDS[kind]).assess, study)
        network, side = papers[kind]
        measured = sum(view.role == "measured" for view in assess().views)
        images = torch.rand(measured, 1, side, side)
        forwards = (partial(_forward, network.eval(), images, size) for size in {1, measured})
        ours, *batchings = side_by_side(assess, *forwards, repeats=3)
        paper = min(batchings)
        rows.append((f"{kind}, {name}", f"{paper:.2f} s", f"{ours:.2f} s", f"{paper / ours:.1f}×"))
    return markdown(("study", "the paper's network", "spinenode", "speed"), rows)
