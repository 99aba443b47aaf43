"""The long fault run, with the shipped models. It needs what the tests need.

python -m benchmarks.fault_run sqlite|postgresql [--studies 1000] [--seed 1]
"""

import argparse
import copy
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from pydicom import uid

from tests.support import studies
from tests.support.databases import running_postgresql, running_redis
from tests.support.faults import FaultRun
from tests.support.orthanc import running_orthanc


@cache
def _templates():
    """The smallest studies that the models measure: a film, and a slab of three slices."""
    slab = studies.phantom("lumbar").study.axial[2]
    return studies.phantom_study("cervical"), studies.mr_study(slab.slices)


def study(number, late):
    films, slab = _templates()
    images = [copy.deepcopy(image) for image in (slab if number % 2 else films * (1 + late))]
    study_uid, series_uid = uid.generate_uid(), uid.generate_uid()
    for image in images:
        image.PatientID = f"PHANTOM-{number}"
        image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, series_uid
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    return images


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setup", choices=["sqlite", "postgresql"])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fault-run-")))
        pacs = stack.enter_context(running_orthanc(folder))
        servers = {}
        if options.setup == "postgresql":
            servers["postgresql"] = stack.enter_context(running_postgresql())
            servers["redis"] = stack.enter_context(running_redis())
        run = FaultRun(
            folder / "node", pacs, seed=options.seed, stand_in=False, apart=bool(servers), **servers
        )
        happened, harm = run.run(study, options.studies, fault_share=0.5, spread_seconds=5)
        for what, count in (happened | harm).items():
            print(f"| {what} | {count:,} |", flush=True)
        if any(harm.values()):
            complaints = (entry for entry in run.node.entries if entry["level"] != "info")
            print(*complaints, sep="\n", file=sys.stderr)
            sys.exit(1)


if __name__ == "__main__":
    main()
