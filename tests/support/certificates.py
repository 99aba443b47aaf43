"""Throw-away certificate authorities, made with OpenSSL."""

import subprocess

from dicom_node.network.settings import Tls
from tests.support.environment import program


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self.certificate, self._key = self._make(name)

    def issue(self, name, host="IP:127.0.0.1"):
        """Settings with a certificate for the host, that trust this authority."""
        certificate, key = self._make(
            f"{self._name}-{name}",
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE"),
        )
        return Tls(certificate=certificate, key=key, ca=self.certificate)

    def _make(self, name, *options):
        certificate, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-noenc"]
        command += ["-days", "2", "-subj", f"/CN={name}", "-keyout", key, "-out", certificate]
        usage = [] if options else ["-addext", "keyUsage=keyCertSign"]
        subprocess.run([*command, *options, *usage], check=True, capture_output=True)
        return certificate, key
