"""`init`, `doctor` and `status`."""

import json
import re
import tomllib

import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from spine_admin import doctor
from spine_admin.cli.main import app
from spine_workers.settings import Settings, load_settings
from tests.support import stand_in
from tests.support.certificates import Authority
from tests.support.dashboard import spinenode
from tests.support.dcmtk import storescp
from tests.support.environment import free_port


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def checked(settings):
    checks = (check for check in doctor.CHECKS if check.__name__ != "_models")
    return {result.subject: result for check in checks for result in check(settings)}


def test_init_writes_the_defaults_and_what_was_given(tmp_path):
    file, data = tmp_path / "spinenode.toml", tmp_path / 'a "b" \\ ü'
    assert run("init", file).exit_code == 0
    assert load_settings(file) == Settings(data=tmp_path / "spinenode-data")
    assert "--force" in run("init", file).stderr
    assert run("init", file, "--force", "--send-to", "PACS").exit_code == 2
    run("init", file, "--force", "--send-to", "PACS@127.0.0.1:104", "--data", data)
    assert load_settings(file) == Settings(data=data, send_to=["PACS@127.0.0.1:104"])


def test_every_setting_is_in_the_file_and_works_once_uncommented(tmp_path):
    run("init", file := tmp_path / "spinenode.toml")
    assert not re.search(r"\n\n#\w", file.read_text()), "a setting has no description"
    for name in ("node.crt", "node.key", "ca.crt"):
        (tmp_path / name).touch()
    text = re.sub(r"^#(?=\w)", "", file.read_text(), flags=re.MULTILINE)
    file.write_text(text.replace("/etc/spinenode", str(tmp_path)))
    settings, written = load_settings(file), tomllib.loads(file.read_text())
    assert set(written) == set(Settings.model_fields)
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            assert set(written[name]) == set(type(field.default).model_fields)
    assert settings.storage == Settings().storage


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("port = 'high'", "Setting port in {file}: input should be a valid integer"),
        ("[web]\nbind = '0.0.0.0'", "Setting web in {file}: beyond loopback the dashboard needs"),
    ],
)
def test_a_wrong_setting_names_its_key_its_file_and_what_is_expected(tmp_path, text, words):
    (file := tmp_path / "site.toml").write_text(text)
    result = run("doctor", "--config", file)
    assert result.exit_code == 2
    assert words.format(file=file) in result.stderr


def test_doctor_passes_a_sound_set_up_with_the_shipped_models(tmp_path):
    (file := tmp_path / "site.toml").write_text("")
    with storescp(tmp_path / "pacs") as port:
        peer = f"PACS@127.0.0.1:{port}"
        file.write_text(f"data = 'new'\nsend_to = ['{peer}']\nstorage.min_free_gigabytes = 0")
        result = run("doctor", "--config", file, "--json")
    states = {entry["subject"]: entry["state"] for entry in json.loads(result.stdout)}
    subjects = "disk", "database", "broker", "GPU", "lumbar model", "cervical model", peer
    assert (states, result.exit_code) == (dict.fromkeys(subjects, "ok"), 0)
    assert not (tmp_path / "new").exists()


def test_doctor_reaches_the_database_and_the_broker(tmp_path, servers):
    results = checked(Settings(data=tmp_path, web={"login": True}, **servers))
    assert (results["database"].state, results["broker"].state) == ("ok", "ok")
    assert "spinenode users add" in results["users"].fix


def test_doctor_says_how_to_mend_each_fault_and_shows_no_password(tmp_path):
    authority, closed = Authority(tmp_path, "ca"), f"127.0.0.1:{free_port()}"
    short_lived, other = authority.issue("one"), authority.issue("other")
    settings = Settings(
        data=tmp_path,
        database_url=f"postgresql://user:hunter2@{closed}/none",
        broker_url=f"redis://:hunter2@{closed}/0",
        storage={"min_free_gigabytes": 1e9},
        send_to=[{"name": "pacs", "address": f"PACS@{closed}"}],
        tls=short_lived,
        web={"tls": {"certificate": short_lived.certificate, "key": other.key}},
    )
    results = checked(settings)
    failed = dict.fromkeys(("disk", "database", "broker", "web.tls", "pacs"), "failed")
    assert {subject: r.state for subject, r in results.items()} == failed | {"tls": "warning"}
    assert all(result.fix for result in results.values())
    assert "hunter2" not in str(results)


def test_status_fails_while_a_part_is_down_and_shows_what_is_stuck(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.films(), *stand_in.films(blank=True))
    shown = spinenode(bench.node, "status", status=1).stdout
    for words in ("No receiver is running.", "It does not answer.", "The images are blank."):
        assert words in shown
    state = json.loads(spinenode(bench.node, "status", "--json", status=1).stdout)
    assert (state["studies"]["measured"], state["activity"]["arrived"]) == (1, 2)
