"""A bench as people use it: through the web app and the command line, and with real geometry."""

import json

from starlette.testclient import TestClient
from typer.testing import CliRunner

from dicom_node.images.synthetic import to_datasets
from spine_admin.cli.main import app
from spine_admin.web.app import create_app
from spine_models.findings import Assessment, Review
from spine_workers.review import Desk, Draft
from tests.support import studies

HOSTILE = "=cmd|'/C x'!A1<img src=x onerror=alert(1)>[red]\x1b[2J\"';%"


def client(node, url="http://127.0.0.1:8080", **options):
    return TestClient(create_app(node), base_url=url, follow_redirects=False, **options)


def spinenode(node, *arguments, status=0, typed=None):
    """Run a command in this process, on the node's data and destinations."""
    settings = node.settings
    destinations = [
        {"name": d.name, "address": str(d.address), "objects": d.objects} for d in settings.send_to
    ]
    variables = {
        "SPINENODE_DATA": str(settings.data),
        "SPINENODE_DATABASE_URL": settings.database_url,
        "SPINENODE_SEND_TO": json.dumps(destinations),
        "SPINENODE_STORAGE__MIN_FREE_GIGABYTES": "0",
    }
    result = CliRunner().invoke(
        app, list(map(str, arguments)), input=typed, env=variables, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def measure_phantom(bench, kind, answer=None, **attributes):
    """Have the bench process the kind's phantom. The model's answer is its exact geometry."""
    phantom = studies.phantom(kind)
    values = (
        m.model_copy(update={"interval": (m.value - 1, m.value + 1)})
        for m in phantom.truth.measurements
    )
    answer = answer or Assessment(**dict(phantom.truth) | {"measurements": tuple(values)})
    bench.model.assess = lambda _: answer
    bench.process(*to_datasets(phantom.study, **attributes))
    del bench.model.assess


def nudged(findings, name, by):
    """A draft with this landmark moved."""
    landmarks = (
        m.model_copy(update={"point": (m.point[0] + by[0], m.point[1] + by[1])})
        if m.name == name
        else m
        for m in findings.landmarks
    )
    return Draft.of(findings).model_copy(update={"landmarks": tuple(landmarks)})


def review(bench, verdict, draft=None, *, study_id=1, reader="Test Reader"):
    """Give a verdict, and let the bench send it."""
    desk = Desk.open(bench.node, study_id)
    desk.submit(draft, Review(reader=reader, verdict=verdict), actor=reader)
    bench.work()


def value(findings, name, level):
    return next(m for m in findings.measurements if (m.name, m.level) == (name, level))
