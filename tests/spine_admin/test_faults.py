"""The short form of the fault run. benchmarks/fault_run.py is the long one."""

import pytest

from tests.support import stand_in
from tests.support.faults import FaultRun
from tests.support.orthanc import running_orthanc


def study(number, late):
    return stand_in.mri() if number % 10 == 0 else stand_in.films(1 + late, seed=number)


@pytest.mark.parametrize("with_servers", [False, True], ids=["sqlite", "postgresql"])
def test_faults_lose_and_duplicate_nothing(tmp_path, request, with_servers):
    fixtures = {"postgresql": "postgresql", "redis": "redis_server"} if with_servers else {}
    servers = {name: request.getfixturevalue(fixture) for name, fixture in fixtures.items()}
    with running_orthanc(tmp_path) as pacs:
        run = FaultRun(tmp_path / "node", pacs, seed=1, stand_in=True, **servers)
        happened, harm = run.run(study, 60, fault_share=1, spread_seconds=3)
    assert not any(harm.values()), (harm, run.node.log[-6000:])
    assert happened["studies"] == 60
    assert list(run.faults.values()) == [2] * (8 if with_servers else 6)
