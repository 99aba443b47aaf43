"""With no Docker engine: what Compose makes of the file, and its services as plain processes."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydicom import uid

from tests.support.certificates import Authority
from tests.support.environment import free_port, listening, program, wait_until
from tests.support.orthanc import running_orthanc
from tests.support.studies import phantom_study

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
FILLED_IN = {
    "POSTGRES_PASSWORD": "a/b@c",
    "ORTHANC_PASSWORD": "secret",
    "SENDERS": "ORTHANC@orthanc",
    "SEND_TO": "ORTHANC@orthanc:4242",
    "ARCHIVE": "ORTHANC@orthanc:4242",
}


def compose_config(**variables):
    options = ["--env-file", "example.env", "config", "--format", "json"]
    return subprocess.run(
        [program("docker-compose"), *options],
        cwd=DEPLOY,
        env=variables,
        capture_output=True,
        text=True,
        check=False,
    )


def services(profiles):
    result = compose_config(**FILLED_IN, COMPOSE_PROFILES=profiles)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("name", ["POSTGRES_PASSWORD", "ORTHANC_PASSWORD", "SENDERS"])
def test_there_is_no_default_password_and_no_default_sender(name):
    result = compose_config(**{key: value for key, value in FILLED_IN.items() if key != name})
    assert result.returncode
    assert name in result.stderr


def test_only_the_receiver_and_the_dashboard_face_the_network():
    facing = {
        name
        for name, service in services("cpu,gpu,pull,orthanc").items()
        for port in service.get("ports", [])
        if port.get("host_ip") != "127.0.0.1"
    }
    assert facing == {"receiver", "web"}


def test_the_gpu_worker_takes_the_others_place_with_the_cuda_image():
    on_gpu, on_cpu = services("gpu"), services("cpu")
    assert set(on_gpu) ^ set(on_cpu) == {"worker", "gpu-worker"}
    worker = on_gpu["gpu-worker"]
    assert worker["environment"] == on_cpu["worker"]["environment"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert f"AS torch-{worker['build']['args']['TORCH']}\n" in (DEPLOY / "Dockerfile").read_text()


def test_the_image_gets_all_that_the_package_is_built_from():
    admitted = set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {package.split("/")[0] for package in packages} | {project["project"]["readme"]}
    assert admitted == needed | {"pyproject.toml", "constraints.txt"}


@contextmanager
def process(command, log, **options):
    with log.open("ab") as output:
        running = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield running
    finally:
        running.kill()
        running.wait()


def test_the_services_measure_a_study_and_serve_what_the_alerts_read(tmp_path, postgresql):
    redis, dicom, web, pacs_port = (free_port() for _ in range(4))
    config = shutil.copytree(DEPLOY / "config", tmp_path / "config", dirs_exist_ok=True)
    tls = Authority(tmp_path, "hospital").issue("web")
    shutil.copy(tls.certificate, config / "web.crt")
    shutil.copy(tls.key, config / "web.key")
    with (config / "spinenode.toml").open("a") as file:
        file.write(f"port = {dicom}\nweb_port = {web}\nquiet_seconds = 0.3\n")
        file.write("storage.min_free_gigabytes = 0\n")
    here = {  # what Docker's networks and volumes would provide
        "postgresql://spinenode@postgres:5432/spinenode": postgresql.new_database(),
        "redis:6379": f"127.0.0.1:{redis}",
        "@orthanc": "@127.0.0.1",
        '"receiver"': '"127.0.0.1"',
        "0.0.0.0": "127.0.0.1",
        "4242": str(pacs_port),
        "11112": str(dicom),
        "8080": str(web),
        "/etc/spinenode": str(config),
    }

    def local(text):
        return re.sub("|".join(map(re.escape, here)), lambda match: here[match[0]], text)

    def run_as(service, *arguments):
        dockerfile = (DEPLOY / "Dockerfile").read_text()
        entrypoint = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])
        image = {"PATH": str(Path(sys.executable).parent), "SPINENODE_DATA": str(tmp_path / "data")}
        settings = {name: local(value) for name, value in service["environment"].items()}
        return [*entrypoint, *arguments], os.environ | image | settings

    defined, log = services("cpu,pull,orthanc"), tmp_path / "log"
    ours = {name: s for name, s in defined.items() if s["image"].startswith("spinenode:")}
    orthanc = json.loads(local(defined["orthanc"]["environment"]["ORTHANC_JSON"]))
    with ExitStack() as stack:
        server, *options = defined["redis"]["command"]
        options += ["--bind", "127.0.0.1", "--port", str(redis)]
        stack.enter_context(process([program(server), *options], log, cwd=tmp_path))
        pacs = stack.enter_context(running_orthanc(tmp_path, **orthanc))
        pacs.http.auth = ("orthanc", "secret")
        running = []
        for service in ours.values():
            command, environment = run_as(service, *service["command"])
            running.append(stack.enter_context(process(command, log, env=environment)))
        trusting = ssl.create_default_context(cafile=tls.ca)
        client = stack.enter_context(
            httpx.Client(
                base_url=f"https://127.0.0.1:{web}", verify=trusting, trust_env=False, timeout=120
            )
        )

        def whole():
            assert all(child.poll() is None for child in running), log.read_text()
            return listening(web) and client.get("/healthz").status_code == 200

        def cli(*arguments):
            command, environment = run_as(ours["web"], *arguments)
            return subprocess.check_output(command, env=environment, text=True).strip()

        wait_until(whole, 300)
        _, _, *check = map(local, ours["web"]["healthcheck"]["test"])
        subprocess.run([sys.executable, *check], check=True)
        ids = [pacs.upload(dataset)["ID"] for dataset in phantom_study("cervical")]
        pacs.call("POST", "/modalities/spinenode/store", json=ids)
        cli("users", "add", "prometheus", "--no-password")
        login = {"Authorization": f"Bearer {cli('users', 'token', 'prometheus')}"}
        wait_until(lambda: uid.ComprehensiveSRStorage in [d.SOPClassUID for d in pacs.instances()])
        assert client.get("/metrics").status_code == 401
        metrics = client.get("/metrics", headers=login).text
        for child in running:
            child.terminate()
        assert {child.wait(120) for child in running} <= {0, -15}  # uvicorn raises it again

    assert 'spinenode_studies{status="measured"} 1.0' in metrics
    samples = [s for family in text_string_to_metric_families(metrics) for s in family.samples]
    rules = (DEPLOY / "prometheus" / "spinenode-alerts.yml").read_text()
    selectors = re.findall(r'(spinenode_\w+)(?:\{(\w+)(!?)=~?"(.*?)"\})?', rules)
    assert len(selectors) > 10
    for name, label, negated, values in selectors:
        served = {sample.labels.get(label) for sample in samples if sample.name == name}
        assert served, name
        assert not label or (None not in served and (negated or set(values.split("|")) <= served))
