import re
from html import unescape

import numpy as np
import pytest

from spine_db.tables import Job
from spine_models.findings import Declined
from spine_workers.housekeeping import keep_house
from spine_workers.review import Draft
from tests.support import stand_in
from tests.support.dashboard import HOSTILE, client, measure_phantom, nudged, review

PAGES = ("/", "/?days=30", "/studies", "/cohort", "/cohort?name=cobb_angle", "/models", "/docs")


def browse(bench):
    return client(bench.node, headers={"Accept": "text/html"})


def crawl(web, *starts):
    """Every page and file that these lead to, each of which must be there."""
    found, ahead = {}, list(starts)
    while ahead:
        if (address := ahead.pop()) in found:
            continue
        answer = found[address] = web.get(address)
        assert answer.status_code == (503 if address == "/healthz" else 200), address
        if answer.headers["Content-Type"].startswith("text/html"):
            links = map(unescape, re.findall(r'(?:href|src)="([^"#]+)"', answer.text))
            for link in links:
                assert link.startswith(("/", "?")), "nothing comes from elsewhere"
                if link.startswith("/") and not re.match(r"/cohort\?|/api/.*distribution", link):
                    ahead.append(link)
    return found


def test_every_page_of_an_empty_node_says_so(any_bench):
    pages = crawl(browse(any_bench), *PAGES)
    assert "No study has arrived yet" in pages["/"].text
    assert "No studies yet" in pages["/studies"].text
    assert "No measurements yet" in pages["/cohort"].text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_link_works_and_text_from_dicom_and_readers_stays_text(bench):
    fields = "PatientID", "PatientName", "AccessionNumber", "StudyDescription", "Manufacturer"
    measure_phantom(bench, "cervical", **dict.fromkeys(fields, HOSTILE))
    draft = nudged(bench.findings(), "C2 lower anterior", (0, 4))
    review(bench, "corrected", draft, reader="<img src=x>")
    bench.process(b"not DICOM", *stand_in.films(blank=True, BodyPartExamined="CSPINE"))
    pages = crawl(browse(bench), *PAGES, "/studies?search=<img src=x>")
    assert {"/studies/1/review", "/studies/1?run=1", "/studies/1/runs/2/views/0.png"} <= set(pages)
    for address, answer in pages.items():
        if answer.headers["Content-Type"].startswith("text/html"):
            assert "<img src=x" not in answer.text, address
    assert "&lt;img src=x onerror" in pages["/studies/1"].text
    assert "earlier run" in pages["/studies/1?run=1"].text


def test_a_purged_study_still_shows_its_pictures_and_offers_no_review(bench):
    bench.process(*stand_in.films())
    bench.wait(31 * 86_400)
    keep_house(bench.node)
    web = browse(bench)
    pages = crawl(web, "/studies/1")
    assert any(re.fullmatch(r"/studies/1/objects/\d+\.png", address) for address in pages)
    assert "/studies/1/review" not in pages
    assert "images were removed" in web.get("/studies/1/review").text


def test_a_reader_s_marks_are_never_drawn_on_pixels_that_came_later(bench):
    bench.process(*(sent := stand_in.films()))
    review(bench, "accepted")
    web, overlay = browse(bench), "/studies/1/runs/2/views/0.png"
    bench.process(*sent)
    assert overlay in crawl(web, "/studies/1")

    bench.process(stand_in.repaint(sent[0]))
    assert overlay not in crawl(web, "/studies/1")
    assert "as they were stored" in web.get("/studies/1").text
    assert web.get(overlay).status_code == 404

    review(bench, "accepted")
    assert "/studies/1/runs/3/views/0.png" in crawl(web, "/studies/1")


def test_a_wrong_filter_is_explained_beside_the_form(bench):
    answer = browse(bench).get("/cohort?name=cobb_angle&at_least=9&below=2")
    assert answer.status_code == 422
    assert "wrong way round" in answer.text
    assert 'value="9"' in answer.text


def test_the_buttons_reprocess_and_dismiss(bench):
    for patient in ("ONE", "TWO"):
        bench.process(*stand_in.films(StudyInstanceUID="2.25.7", PatientID=patient))
    web = browse(bench)
    assert "2 alerts" in web.get("/").text
    web.post("/studies/1/actions/dismiss")
    assert "1 alert<" in web.get("/").text
    page = web.post("/studies/1/actions/reprocess", follow_redirects=True)
    assert "A new run is queued" in page.text
    assert [job.task for job in bench.rows(Job)] == ["measure"]


def test_the_review_gets_every_grey_level_and_is_told_what_to_mend(bench):
    def decline():
        raise Declined("Not found.", of_spine=True)

    bench.model.before = decline
    bench.process(*(sent := stand_in.mri()))
    web, key = client(bench.node), {"image_uid": sent[0].SOPInstanceUID}
    grey = np.frombuffer(web.get("/studies/1/review/pixels", params=key).content, "<u2")
    source = sent[0].pixel_array.ravel().astype(float)
    assert grey == pytest.approx((source - source.min()) / np.ptp(source) * 65_535, abs=1)

    clicks = key | {"structure": "disc", "points": [(10, 10), (30, 10), (20, 25)]}
    move = {"run_id": 1, "draft": Draft().model_dump(), "clicks": clicks}
    preview = web.post("/studies/1/review/preview", json=move).json()
    assert "needs one outline of the dural sac" in preview["problem"]
    assert len(preview["draft"]["outlines"][0]["points"]) > 50
