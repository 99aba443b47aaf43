"""Debian's Chromium under Playwright, able to reach 127.0.0.1 and nothing else."""

from contextlib import contextmanager

import pytest

from tests.support.environment import program

_ARGUMENTS = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-angle=swiftshader",  # WebGL without a GPU
    "--enable-unsafe-swiftshader",
]
PATIENCE_MS = 120_000


@contextmanager
def running_chromium():
    executable = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_ARGUMENTS)


@pytest.fixture(scope="module")
def browser():
    """One for each module: Playwright holds its thread's event loop until it stops."""
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A page in a fresh profile. Address servers as 127.0.0.1, since no name resolves."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
