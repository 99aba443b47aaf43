"""What tests need from the machine: real images, outside programs, ports and patience."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

DATA_VARIABLE = "SPINENODE_TEST_IMAGES"


def real_images():
    """The folder of real images, or skip."""
    if not os.environ.get(DATA_VARIABLE):
        pytest.skip(f"needs real images: set {DATA_VARIABLE} to their folder")
    return Path(os.environ[DATA_VARIABLE])


def program(name):
    """The path of a program from Debian, or skip.

    PATH is not searched, because pynetdicom installs scripts with the names of DCMTK's.
    """
    folders = [
        "/usr/bin",
        "/usr/sbin",
        "/usr/local/bin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value
