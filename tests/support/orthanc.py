"""A throw-away PACS: Debian's Orthanc, with DICOMweb."""

import json
import os
import subprocess
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from pydicom import dcmread

from tests.support.environment import free_port, listening, program, wait_until

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


class Orthanc:
    """Keyword arguments are Orthanc's own settings. What it stores outlives `stop`."""

    ae_title = "ORTHANC"

    def __init__(self, folder, **settings):
        self._program = program("Orthanc")
        if not DICOMWEB_PLUGIN.exists():
            pytest.skip("needs Debian's orthanc-dicomweb")
        self.folder = Path(folder) / "orthanc"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.settings = {
            "DicomAet": self.ae_title,
            "DicomPort": free_port(),
            "HttpPort": free_port(),
            "StorageDirectory": str(self.folder),
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "SyncStorageArea": False,
            "DicomAlwaysAllowFind": True,
            "DicomAlwaysAllowGet": True,
            "DicomAlwaysAllowMove": True,
            "DefaultEncoding": "Utf8",
            "Plugins": [str(DICOMWEB_PLUGIN)],
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        } | settings
        self.dicom_port = self.settings["DicomPort"]
        self.address = f"{self.ae_title}@127.0.0.1:{self.dicom_port}"
        self.url = f"http://127.0.0.1:{self.settings['HttpPort']}"
        self.dicomweb_url = f"{self.url}/dicom-web"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.process = None

    def start(self):
        configuration, log = self.folder / "orthanc.json", self.folder / "orthanc.log"
        configuration.write_text(json.dumps(self.settings))
        self.process = subprocess.Popen(
            [self._program, f"--logfile={log}", configuration],
            env=os.environ | {"TCP_NODELAY": "1"},
        )

        def started():
            assert self.process.poll() is None, log.read_text()
            return listening(self.settings["HttpPort"])  # it opens the DICOM port first

        wait_until(started)

    def stop(self):
        """At once, as in a power cut: a clean stop takes Orthanc seconds."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, method, path, **options):
        return self.http.request(method, path, **options).raise_for_status()

    def upload(self, content):
        """Store a Part 10 file's bytes, or a data set. Returns Orthanc's ids for it."""
        if not isinstance(content, bytes):
            content.save_as(buffer := BytesIO(), enforce_file_format=True)
            content = buffer.getvalue()
        return self.call("POST", "/instances", content=content).json()

    def files(self):
        ids = self.call("GET", "/instances").json()
        return [self.call("GET", f"/instances/{id_}/file").content for id_ in ids]

    def instances(self):
        return [dcmread(BytesIO(content)) for content in self.files()]

    def know(self, ae_title, port, **options):
        """List a node on this machine as a modality, so that Orthanc can send to it."""
        modality = {"AET": ae_title, "Host": "127.0.0.1", "Port": port} | options
        self.call("PUT", f"/modalities/{ae_title}", json=modality)

    def empty(self):
        for patient in self.call("GET", "/patients").json():
            self.call("DELETE", f"/patients/{patient}")


@contextmanager
def running_orthanc(folder, **settings):
    pacs = Orthanc(folder, **settings)
    try:
        pacs.start()
        yield pacs
    finally:
        pacs.stop()
        pacs.http.close()


@pytest.fixture(scope="session")
def shared_orthanc(tmp_path_factory):
    with running_orthanc(tmp_path_factory.mktemp("pacs")) as pacs:
        yield pacs


@pytest.fixture
def orthanc(shared_orthanc):
    """An empty PACS. A test that stops or configures it starts its own with `running_orthanc`."""
    shared_orthanc.empty()
    return shared_orthanc
