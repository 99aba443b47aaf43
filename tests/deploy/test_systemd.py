import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spine_admin.cli.main import app
from tests.support.environment import program

UNITS = Path(__file__).parents[2] / "deploy" / "systemd"
NAMES = sorted(path.name.replace("@", "@deliver") for path in UNITS.glob("*.service"))


@pytest.fixture
def analyze(tmp_path):
    """systemd-analyze on a copy of the units that names this environment's program."""
    shutil.copytree(UNITS, tmp_path, dirs_exist_ok=True)
    for unit in tmp_path.glob("*.service"):
        unit.write_text(unit.read_text().replace("/opt/spinenode", sys.prefix))

    def run(*options, names):
        command = [program("systemd-analyze"), *options, *(tmp_path / name for name in names)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def test_systemd_has_nothing_to_say_about_the_units(analyze):
    assert len(NAMES) == 5
    assert "spinenode" not in analyze("verify", names=NAMES)  # an unknown key is only a warning


@pytest.mark.parametrize("name", NAMES)
def test_the_common_settings_confine_each_unit(analyze, name):
    report = analyze("security", "--offline=true", "--threshold=50", names=[name])
    assert "static non-root user" in report


@pytest.mark.parametrize("unit", sorted(UNITS.glob("*.service")), ids=lambda path: path.name)
def test_each_command_exists_and_gives_a_wrong_setting_the_status_that_ends_restarts(unit):
    command = re.search(r"ExecStart=\S+ (.*)", unit.read_text())[1].replace("${QUEUES}", "deliver")
    result = CliRunner().invoke(app, command, env={"SPINENODE_PORT": "none"})
    common = (UNITS / "spinenode-.service.d" / "common.conf").read_text()
    assert "Setting port" in result.output
    assert f"RestartPreventExitStatus={result.exit_code}\n" in common
