"""The OHIF viewer over a test's Orthanc, driven as a reader would."""

import json
import os
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

OHIF_VARIABLE = "SPINENODE_TEST_OHIF"

_CONFIGURATION = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "showStudyList": False,
    "maxNumberOfWebWorkers": 1,
    "showWarningMessageForCrossOrigin": False,
    "showCPUFallbackMessage": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "dicomweb",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "dicomweb",
            "configuration": {
                "name": "Orthanc",
                **dict.fromkeys(("qidoRoot", "wadoRoot", "wadoUriRoot"), "/dicom-web"),
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
_LISTED = """() => Object.fromEntries(services.measurementService.getMeasurements().map(m => {
    const stats = Object.values(m.data ?? {}).find(s => s.statsArray || "arc1Angle" in s);
    const computed = stats?.area ?? stats?.length ?? stats?.angle ?? null;
    return [m.label, {image_uid: m.SOPInstanceUID, frame: Number(m.frameNumber), computed}];
}))"""


def ohif_folder():
    """The `dist` folder of the npm package @ohif/app, or skip."""
    if not os.environ.get(OHIF_VARIABLE):
        pytest.skip(f"needs OHIF: set {OHIF_VARIABLE} to the dist folder of @ohif/app")
    return Path(os.environ[OHIF_VARIABLE])


class _Site(SimpleHTTPRequestHandler):
    """OHIF's files and Orthanc's DICOMweb, on one origin."""

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            headers = {name: self.headers[name] for name in ("Accept", "Host")}
            answer = self.server.pacs.http.get(self.path, headers=headers)
            self._answer(answer.content, answer.headers.get("Content-Type"), answer.status_code)
        elif self.path.startswith("/app-config.js"):
            script = f"window.config = {json.dumps(_CONFIGURATION)};"
            self._answer(script.encode(), "text/javascript")
        else:
            self.path = "/index.html" if self.path.startswith("/viewer?") else self.path
            super().do_GET()

    def _answer(self, content, content_type, status=200):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_ohif(pacs):
    """Yields the viewer's URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Site, directory=ohif_folder())) as server:
        server.pacs = pacs
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def open_study(page, url, study_uid):
    page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
    page.goto(f"{url}/viewer?StudyInstanceUIDs={study_uid}")
    page.locator(".viewport-element canvas").first.wait_for()


def hydrate(page):
    """Make the open report editable, and show the list of its measurements."""
    page.click("[data-cy=yes-hydrate-btn]")
    page.click("[data-cy=trackedMeasurements-btn]")
    page.locator("[data-cy=data-row]").first.wait_for()


def listed(page):
    """Each measurement by its label: its image, and what OHIF has computed from its points.

    Until OHIF has shown a shape it repeats the report's own number, which is left out here.
    """
    return page.evaluate(_LISTED)


def computed(page, labels):
    """Go to each of these measurements, as a click in the list does, until all are computed."""
    while True:
        found = listed(page)
        waiting = [label for label in labels if found[label]["computed"] is None]
        if not waiting:
            return found
        page.locator("[data-cy=data-row]").get_by_text(waiting[0], exact=True).click()
        page.wait_for_function(f"label => ({_LISTED})()[label].computed !== null", arg=waiting[0])


def open_series(page, description):
    page.locator("[data-cy^=study-browser-thumbnail]", has_text=description).first.dblclick()
