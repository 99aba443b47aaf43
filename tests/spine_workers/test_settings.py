import os
import re
import ssl
from pathlib import Path

import pytest
from pydantic import BaseModel

from spine_workers.app import make_app
from spine_workers.settings import Settings, SettingsError, load_settings


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.startswith("SPINENODE_"):
            monkeypatch.delenv(name)
    return tmp_path / "spinenode.toml"


def test_with_no_settings_it_needs_no_server_and_keeps_to_loopback():
    settings = load_settings()
    assert settings.database.startswith("sqlite:///")
    assert settings.broker.startswith("sqla+sqlite:///")
    assert settings.listener.host == settings.web.bind == "127.0.0.1"


def test_a_destination_opens_nothing_to_the_network():
    assert load_settings(send_to=["PACS@pacs.invalid:104"]).listener.host == "127.0.0.1"


def test_flags_come_before_variables_and_those_before_the_file(file, monkeypatch):
    file.write_text(
        'port = 1\nweb_port = 1\nae_title = "FILE"\n[work]\nattempts = 1\nretry_seconds = 1'
    )
    monkeypatch.setenv("SPINENODE_PORT", "2")
    monkeypatch.setenv("SPINENODE_WEB_PORT", "2")
    monkeypatch.setenv("SPINENODE_WORK__ATTEMPTS", "2")
    monkeypatch.setenv("SPINENODE_DATABASE_URL", "")
    settings = load_settings(port=3, ae_title=None)
    assert (settings.port, settings.web_port, settings.ae_title) == (3, 2, "FILE")
    assert (settings.work.attempts, settings.work.retry_seconds) == (2, 1)


@pytest.mark.parametrize(
    "value", ["A@localhost:1, B@localhost:2", '["A@localhost:1", {"address": "B@localhost:2"}]']
)
def test_a_variable_holds_a_list_with_commas_or_as_json(monkeypatch, value):
    monkeypatch.setenv("SPINENODE_SEND_TO", value)
    assert list(load_settings().wanted) == ["A@localhost:1", "B@localhost:2"]


def test_a_files_data_folder_is_beside_it_wherever_the_command_runs(tmp_path, monkeypatch):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/node.toml").write_text('data = "data"')
    monkeypatch.setenv("SPINENODE_CONFIG", "etc/node.toml")
    assert load_settings().data == tmp_path / "etc/data"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("port = 0", "Setting port in spinenode.toml: input should be greater than or equal to 1."),
        ("prot = 104", "Setting prot in spinenode.toml: there is no such setting."),
        ("[storage]\nkeep_days = inf", "Setting storage.keep_days in spinenode.toml: "),
        ('send_to = ["PACS"]', "write it as AET@HOST:PORT"),
        ('send_to = ["A@localhost:1", "A@localhost:1"]', "two destinations have the same name"),
        ('send_to = [{address = "A@localhost:1", objects = ["jpg"]}]', "objects are among sr, "),
        ('database_url = "mysql://u:hunter2@h/d"', "starts with postgresql:// or sqlite:///."),
        ('broker_url = "redis://:hunter2@localhost:port"', "Setting broker_url in spinenode.toml"),
        ('bind = "0.0.0.0"', "list the senders that may store here"),
        ("fetch_priors = true", "needs an archive"),
        ("port = ", "spinenode.toml is not valid TOML"),
    ],
)
def test_a_wrong_setting_says_which_where_and_what_is_expected(file, content, message):
    file.write_text(content)
    with pytest.raises(SettingsError, match=re.escape(message)) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


def test_the_layer_that_is_wrong_is_the_one_named(file, monkeypatch):
    file.write_text("port = 104\n[work]\nattempts = 2")
    monkeypatch.setenv("SPINENODE_WORK__ATTEMPTS", "many")
    with pytest.raises(SettingsError) as error:
        load_settings(port=-1)
    assert "port on the command line" in str(error.value)
    assert "work.attempts in the SPINENODE_* variables" in str(error.value)


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=/etc/ca.pem"])
def test_the_certificate_of_redis_over_tls_is_checked(query):
    app = make_app(load_settings(broker_url=f"rediss://localhost:6380/0{query}"))
    required = ssl.CERT_REQUIRED  # redis-py's own default, where the URL has other options
    assert app.connection_for_write().ssl.get("ssl_cert_reqs", required) == required


def test_a_named_file_must_exist():
    with pytest.raises(SettingsError, match="Cannot read the settings file"):
        load_settings(Path("missing.toml"))


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    keys = []
    for name, value in Settings():
        section = isinstance(value, BaseModel)
        keys += [f"{name}.{key}" for key, _ in value] if section else [name]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_a_threshold_on_a_misspelt_measurement_is_refused(file):
    file.write_text("[thresholds]\ndural_sac_aera = { below = [130] }")
    with pytest.raises(SettingsError, match=r"dural_sac_aera is none of .* dural_sac_area"):
        load_settings()
