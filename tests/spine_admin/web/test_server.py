"""`spinenode web` as a process."""

import socket
import ssl
from pathlib import Path

import httpx
import pytest

from tests.support.certificates import Authority
from tests.support.dashboard import spinenode
from tests.support.environment import listening, wait_until
from tests.support.node import RunningNode


def test_https_needs_a_login_logs_no_search_and_loads_no_torch(tmp_path):
    tls = Authority(tmp_path, "ca").issue("web")
    web = {"tls": {"certificate": tls.certificate, "key": tls.key}, "login": True}
    running = RunningNode(tmp_path, web=web, log_level="debug")
    user = {"name": "Test Admin", "password": "a test's password"}
    spinenode(
        running.node, "users", "add", user["name"], "--password-stdin", typed=user["password"]
    )
    trust, url = ssl.create_default_context(cafile=tls.ca), running.url.replace("http", "https")
    try:
        process = running.launch("web")
        wait_until(lambda: listening(running.settings.web_port))
        with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=120) as browser:
            assert browser.get("/api/studies").status_code == 401
            assert "Secure" in browser.post("/login", data=user).headers["Set-Cookie"]
            for address in ("/", "/models", "/studies?search=Phantomname"):
                assert browser.get(address).status_code == 200
            with pytest.raises(httpx.TransportError):
                browser.get(running.url)
        assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()
    finally:
        running.stop()
    assert url in running.log
    assert "Phantomname" not in running.log


def test_a_port_in_use_is_one_sentence(tmp_path):
    running = RunningNode(tmp_path)
    with socket.create_server(("127.0.0.1", running.settings.web_port)):
        result = running.cli("web", check=False)
    running.stop()
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"Cannot serve the dashboard at {running.url}: address already in use")
