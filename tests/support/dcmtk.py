"""DCMTK's clients and its storage server, on loopback."""

import os
import subprocess
from contextlib import contextmanager

from tests.support.environment import free_port, listening, program, wait_until

_ENVIRONMENT = os.environ | {"TCP_NODELAY": "1"}  # or DCMTK waits 40 ms on every message


def dcmtk(name, *arguments, check=True):
    """Run a DCMTK program. `.stdout` of the result has everything that it printed."""
    result = subprocess.run(
        [program(name), *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=_ENVIRONMENT,
        timeout=300,
        check=False,
    )
    assert not check or result.returncode == 0, result.stdout
    return result


def storescu(port, *paths, options=(), check=True):
    """Send files and folders, proposing the SOP classes that they have."""
    flags = ["--required", "--scan-directories", "--recurse", "--call", "SPINENODE", *options]
    return dcmtk("storescu", *flags, "127.0.0.1", port, *paths, check=check)


@contextmanager
def storescp(folder, *options):
    """The port of a storage server that writes into the folder."""
    folder.mkdir(exist_ok=True)
    port = free_port()
    command = [program("storescp"), "--quiet", "-od", folder, *options, port]
    with subprocess.Popen(list(map(str, command)), env=_ENVIRONMENT) as server:
        try:
            wait_until(lambda: listening(port))
            yield port
        finally:
            server.kill()
