import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder
from pydicom import dcmread

from dicom_node.results.reading import read_report
from tests.support.environment import free_port, listening
from tests.support.studies import phantom, phantom_study, write

ROOT = Path(__file__).parents[2]
DEMO = [sys.executable, "-m", "spine_admin", "demo"]


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def test_wheel_holds_both_models_in_under_50_megabytes(unpacked_wheel):
    weights = list(unpacked_wheel.rglob("*.safetensors"))
    assert {file.parent.name for file in weights} == {"lumbar", "cervical"}
    assert sum(file.stat().st_size for file in weights) < 50e6


def test_demo_runs_from_the_wheel_and_touches_no_real_node(unpacked_wheel, tmp_path):
    (tmp_path / "spinenode.toml").write_text('data = "real"')
    environment = os.environ | {
        "PYTHONPATH": str(unpacked_wheel),
        "SPINENODE_DATABASE_URL": f"postgresql://real@127.0.0.1:{free_port()}/real",
    }
    run = subprocess.run(DEMO, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "phantom" in run.stdout and "spinenode-demo" in run.stdout
    assert {path.name for path in tmp_path.iterdir()} == {"spinenode.toml", "spinenode-demo"}

    files = list((tmp_path / "spinenode-demo").glob("*/*-sr.dcm"))
    assert len(files) == 2 and all(list(file.parent.glob("*.png")) for file in files)
    reported = {
        (value.name, value.level): value
        for file in files
        for value in read_report(dcmread(file)).measurements
    }
    for kind, key, tolerance in (
        ("lumbar", ("dural_sac_area", "L3-L4"), {"rel": 0.05}),
        ("cervical", ("cobb_angle", "C2-C7"), {"abs": 3}),
    ):
        drawn = next(m for m in phantom(kind).truth.measurements if (m.name, m.level) == key)
        assert reported[key].value == pytest.approx(drawn.value, **tolerance)
        assert reported[key].text in " ".join(run.stdout.split())


def test_demo_takes_your_files_and_can_keep_the_dashboard_up(tmp_path):
    (film,) = write(phantom_study("cervical", seed=1, AccessionNumber="MINE-1"), tmp_path / "mine")
    content = film.read_bytes()
    film.write_bytes(content[144 + int.from_bytes(content[140:144], "little") :])  # no file meta
    (tmp_path / "mine" / "notes.txt").write_text("not an image")
    command = [*DEMO, "mine", "--keep"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            for line in demo.stdout:
                printed += line
                if "dashboard" in line:
                    break
            assert "notes.txt: The file is not a DICOM file." in printed
            assert "Cobb angle" in printed
            url = httpx.URL(re.search(r"http://\S+", printed)[0])
            assert "MINE-1" in httpx.get(url.join("/studies"), trust_env=False, timeout=60).text
        finally:
            demo.terminate()
    assert not listening(url.port)
