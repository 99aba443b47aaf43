"""Every page, endpoint and query command on a node with 10,000 studies, beside one with 100,000."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.seeding import STUDIES_A_DAY, seed
from benchmarks.timing import markdown, peak_megabytes, seconds, side_by_side
from spine_workers.kinds import KINDS
from spine_workers.review import Draft
from tests.support.databases import running_postgresql
from tests.support.environment import listening, wait_until
from tests.support.node import RunningNode

SIZES = (10_000, 100_000)
_YEAR_AGO, _MONTH_AGO = (date.today() - timedelta(days) for days in (365, 30))
_SAC = "name=dural_sac_area&level=L4-L5"
PAGES = {
    "overview": "/",
    "overview, 30 days": "/?days=30",
    "studies": "/studies",
    "studies, far down": "/studies?after=500",
    "studies by accession": "/studies?search=A5000",
    "studies by a name's first letter": "/studies?search=a",
    "studies by kind and status": "/studies?kind=lumbar&status=declined",
    "studies by date": f"/studies?until={_MONTH_AGO}",
    "studies not reviewed": "/studies?status=measured&review=none",
    "studies corrected": "/studies?review=corrected",
    "studies with a failed delivery": "/studies?delivery=failed",
    "a study": "/studies/{lumbar}",
    "an overlay": "/studies/{lumbar}/runs/{lumbar}/views/0.png",
    "review": "/studies/{lumbar}/review",
    "cohort, no filter": "/cohort",
    "cohort, L4-L5 sac under 75 mm² in a year": f"/cohort?{_SAC}&below=75&since={_YEAR_AGO}",
    "cohort, every L4-L5 sac": f"/cohort?{_SAC}",
    "cohort, every sac of women over 60": "/cohort?name=dural_sac_area&sex=F&min_age=60",
    "models": "/models",
    **{path: path for path in ("/api/studies", "/api/measurements", "/api/measurements/names")},
    "/api/measurements, L4-L5 sac": f"/api/measurements?{_SAC}",
    "/api/measurements, the oldest": "/api/measurements?until={early}&sex=F",
    "/api/measurements/distribution": f"/api/measurements/distribution?{_SAC}",
    "/api/studies/ID": "/api/studies/{lumbar}",
    **{path: path for path in ("/api/status", "/api/quality", "/healthz", "/metrics")},
}
COMMANDS = (
    "--help",
    "studies list",
    "studies list --accession A5000 --json",
    "studies show 5000",
    "status",
    "audit",
    "users list",
)
COMMANDS_ONCE = (  # they change something, or take long
    "init {folder}/new.toml",
    "doctor",
    "users add test --no-password",
    "resend 3000",
    "delete 4000 --yes",
    "reprocess {cervical} --force",
    "studies list --json",
    "reprocess --failed --dry-run",
    "export --name dural_sac_area --level L4-L5 --deidentify",
)


@dataclass(frozen=True)
class Row:
    work: str
    small_seconds: float
    large_seconds: float


@dataclass(frozen=True)
class Site:
    node: RunningNode
    client: httpx.Client
    pid: int
    fields: dict[str, object]  # of the addresses

    def get(self, path):
        response = self.client.get(path.format(**self.fields))
        assert response.status_code == 200 or path == "/healthz", response.text  # no workers run

    def command(self, arguments):
        environment = os.environ | {"SPINENODE_CONFIG": str(self.node.config)}
        words = [
            Path(sys.executable).with_name("spinenode"),
            *arguments.format(**self.fields).split(),
        ]
        done = subprocess.run(words, env=environment, stdout=subprocess.DEVNULL, check=False)
        assert done.returncode == (arguments == "status")

    def first_bytes(self):
        with self.client.stream("GET", "/api/export") as response:
            next(chunk for chunk in response.iter_bytes() if chunk.count(b"\n") > 1)

    def preview(self):
        """What the review page asks at each move of a point."""
        address = f"/studies/{self.fields['lumbar']}/review/preview"
        move = {"run_id": self.fields["lumbar"], "draft": _moved_draft()}
        assert self.client.post(address, json=move).json()["html"]

    def export(self):
        with self.client.stream("GET", "/api/export?name=dural_sac_area") as response:
            assert sum(chunk.count(b"\n") for chunk in response.iter_bytes()) > 1


@cache
def _moved_draft():
    draft = Draft.of(KINDS["lumbar"].phantom(0).truth).model_dump(mode="json")
    draft["outlines"][0]["points"][0][0] += 0.1
    return draft


@contextmanager
def seeded_site(count, **settings):
    with TemporaryDirectory() as folder:
        node = RunningNode(folder, **settings)
        try:
            ids = seed(node.node, count)
            web = node.launch("web")
            wait_until(lambda: listening(node.settings.web_port))
            with httpx.Client(base_url=node.url, timeout=600, trust_env=False) as client:
                early = date.today() - timedelta(0.9 * count / STUDIES_A_DAY)
                yield Site(node, client, web.pid, ids | {"early": early, "folder": folder})
        finally:
            node.stop()


def measure(new_database=None, sizes=SIZES):
    """The rows for SQLite, or for a server's new databases; and each web process's peak MB."""
    with ExitStack() as stack:
        urls = [{"database_url": new_database()} if new_database else {} for _ in sizes]
        sites = [stack.enter_context(seeded_site(n, **u)) for n, u in zip(sizes, urls, strict=True)]

        def beside(name, work, *arguments, repeats):
            works = [partial(work, site, *arguments) for site in sites]
            times = side_by_side(*works, repeats=repeats) if repeats else map(seconds, works)
            return Row(name, *times)

        rows = [beside(name, Site.get, path, repeats=7) for name, path in PAGES.items()]
        rows.append(beside("review, moving a point", Site.preview, repeats=7))
        rows.append(beside("/api/export, the first rows", Site.first_bytes, repeats=3))
        rows.append(beside("/api/export, every sac area", Site.export, repeats=0))
        for commands, repeats in ((COMMANDS, 3), (COMMANDS_ONCE, 0)):
            rows += [beside(_title(c), Site.command, c, repeats=repeats) for c in commands]
        return rows, [peak_megabytes(site.pid) for site in sites]


def report(sizes=SIZES):
    results = {"SQLite": measure(sizes=sizes)}
    with running_postgresql() as server:
        results["PostgreSQL"] = measure(server.new_database, sizes)
    headings = [
        text for name in results for text in (f"{name}, {sizes[0]:,}", f"{sizes[1]:,}", "×")
    ]
    lines = [
        [alike[0].work, *(cell for row in alike for cell in _cells(row))]
        for alike in zip(*(rows for rows, _ in results.values()), strict=True)
    ]
    peaks = ([f"{small:.0f} MB", f"{large:.0f} MB", ""] for _, (small, large) in results.values())
    lines.append(["the web process's peak memory", *(cell for peak in peaks for cell in peak)])
    method = (
        f"Seeded at {STUDIES_A_DAY} studies a day, with 30 or 39 measurements a measured study. "
        "Only the study whose pages are timed has images and whole findings. "
        "Pages are medians of 7 requests to `spinenode web`; commands include starting Python."
    )
    return f"{markdown(['studies', *headings], lines)}\n\n{method}"


def _title(command):
    return f"`{command.format(folder='DIR', cervical='ID')}`"


def _cells(row):
    times = (row.small_seconds, row.large_seconds)
    texts = [f"{time:.1f} s" if time >= 2 else f"{1000 * time:.0f} ms" for time in times]
    return [*texts, f"{row.large_seconds / row.small_seconds:.1f}"]
