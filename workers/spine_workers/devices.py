"""Running a model on a worker's device, and carrying on when that runs out of memory."""

import importlib
import logging
import sys
from pathlib import Path

from spine_models.findings import Findings
from spine_workers import pipeline
from spine_workers.models import Models

logger = logging.getLogger(__name__)


class Devices:
    def __init__(self, root: Path, device: str) -> None:
        self.models = Models(root, device)
        self._on_cpu = Models(root, "cpu")

    def warm_up(self) -> None:
        """Spare the first study the import of torch. No device is opened, and no model loaded."""
        importlib.import_module("torch")

    def measure(
        self, selection: pipeline.Selection, thresholds: pipeline.SiteThresholds
    ) -> Findings:
        """The networks halve their batches first; the CPU is for when one image does not fit."""
        try:
            return pipeline.measure(selection, self.models.current(selection.kind), thresholds)
        except RuntimeError as error:
            torch = sys.modules.get("torch")
            if not (torch and isinstance(error, torch.OutOfMemoryError)):
                raise
        torch.cuda.empty_cache()  # out here, where the traceback no longer holds the tensors
        logger.warning("The GPU is out of memory, so this study runs on the CPU.")
        return pipeline.measure(selection, self._on_cpu.current(selection.kind), thresholds)
