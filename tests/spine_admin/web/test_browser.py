"""Each person's job in Chromium, on a running node with the shipped models and Orthanc as PACS."""

import csv
import math
import re

import pytest
from playwright.sync_api import expect

from dicom_node.results.reading import read_report
from spine_db.tables import Study
from tests.support import stand_in, studies
from tests.support.bench import current_reports
from tests.support.browser import PATIENCE_MS
from tests.support.dashboard import spinenode, value
from tests.support.dcmtk import storescu
from tests.support.environment import listening, wait_until
from tests.support.node import running_node
from tests.support.orthanc import running_orthanc

PASSWORD = "a test's password"
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with running_orthanc(tmp_path_factory.mktemp("pacs")) as orthanc:
        yield orthanc


@pytest.fixture(scope="module")
def site(tmp_path_factory, pacs):
    folder = tmp_path_factory.mktemp("site")
    destination = {"address": pacs.address, "objects": ["sr"]}
    with running_node(folder, send_to=[destination], web={"login": True}) as running:
        for role in ("admin", "reader", "viewer"):
            options = "--role", role, "--password-stdin"
            spinenode(running.node, "users", "add", f"Test {role}", *options, typed=PASSWORD)
        sent = [
            *studies.phantom_study("cervical", AccessionNumber="NECK1"),
            *studies.phantom_study("cervical", AccessionNumber="NECK2"),
            *studies.phantom_study("lumbar", AccessionNumber="BACK1"),
            *studies.phantom_study("lumbar", AccessionNumber="BACK2"),
            *stand_in.mri(AccessionNumber="NOISE1"),
            *stand_in.films(AccessionNumber="NOISE2", side=200),
        ]
        storescu(running.port, *studies.write(sent, folder / "sent"))
        wait_until(lambda: sum(s.images for s in running.rows(Study)) == len(sent))
        wait_until(lambda: not running.rows(Study, Study.status.in_(["waiting", "running"])), 300)
        wait_until(lambda: listening(running.settings.web_port))
        yield running


@pytest.fixture
def visit(page, site):
    """Logs in, by keyboard, and finds a study. A script error or a blocked asset fails the test."""
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def log_in(role, accession=None):
        page.goto(site.url)
        page.get_by_label("Name").fill(f"Test {role}")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.url}/")
        if accession:
            find(page, accession)

    yield log_in
    assert errors == []


def find(page, accession):
    page.keyboard.press("/")
    page.keyboard.type(f"{accession}\n")
    page.wait_for_url(re.compile(f"search={accession}"))
    page.get_by_role("row").filter(has_text=accession).get_by_role("link").press("Enter")
    page.wait_for_url(re.compile(r"/studies/\d+$"))


def report_in(pacs, accession, words=""):
    """The report that replaces all others, once it says these words."""

    def arrived():
        found = current_reports(d for d in pacs.instances() if d.AccessionNumber == accession)
        return len(found) == 1 and words in (report := read_report(found[0])).provenance and report

    return wait_until(arrived)


def settled(page):
    page.wait_for_selector("#stage[aria-busy=false]")
    page.wait_for_selector("#values[aria-busy=false]")


def shown(page, name, level):
    settled(page)
    return float(page.locator(f"[data-value='{name} {level}'] b").inner_text().replace("−", "-"))


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, by, **options):
    page.mouse.move(*start)
    page.mouse.down(**options)
    page.mouse.move(start[0] + by[0], start[1] + by[1], steps=3)
    page.mouse.up(**options)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_administrator_finds_where_a_result_is_and_sends_it_again(page, visit, pacs):
    visit("admin", "NOISE1")
    expect(page.get_by_role("region", name="Result")).to_contain_text("Not measured")
    find(page, "NECK2")
    expect(page.get_by_role("region", name="Where it is")).to_contain_text("Sent 1 object to")
    page.wait_for_function("document.querySelector('figure img').naturalWidth > 0")

    (lost,) = pacs.call(
        "POST", "/tools/find", json={"Level": "Study", "Query": {"AccessionNumber": "NECK2"}}
    ).json()
    pacs.call("DELETE", f"/studies/{lost}")
    press(page, "Resend…")
    press(page, "Resend")
    assert report_in(pacs, "NECK2").measurements
    expect(page.get_by_role("status")).to_contain_text("queued")
    press(page, "Reprocess…")
    press(page, "Reprocess")
    expect(page.get_by_role("region", name="Runs")).to_contain_text("Current · revision 2")


def test_a_dragged_corner_reaches_the_pacs_with_the_value_that_was_shown(page, visit, pacs):
    height = "disc_height_anterior", "C4-C5"
    before = value(report_in(pacs, "NECK1"), *height).value
    visit("reader", "NECK1")
    page.get_by_role("link", name="Review", exact=True).click()
    assert shown(page, *height) == pytest.approx(before, abs=0.051)

    def corner(name):
        return page.get_by_role("button", name=name)

    def gap():
        return math.dist(centre(corner("C4 lower anterior")), centre(corner("C5 upper anterior")))

    fitted = gap()
    press(page, "Zoom in")
    zoomed = gap()
    assert zoomed == pytest.approx(1.25 * fitted, rel=0.01)
    drag(page, centre(corner("C4 lower anterior")), (0, -20))
    after = shown(page, *height)
    assert after == pytest.approx(before * gap() / zoomed, abs=0.15)
    assert after > before + 1

    corner("C3 upper posterior").press("h")
    expect(page.locator("[data-value='disc_angle C2-C3']")).to_have_count(0)
    page.keyboard.press("Control+z")
    angle = shown(page, "disc_angle", "C2-C3")
    corner("C3 upper posterior").press("Shift+ArrowDown")
    assert shown(page, "disc_angle", "C2-C3") != angle
    corner("C3 upper posterior").press("Delete")
    press(page, "Send correction")

    report = report_in(pacs, "NECK1", "corrected by Test reader")
    assert value(report, *height).value == pytest.approx(after, abs=0.051)
    assert ("disc_angle", "C2-C3") not in {(m.name, m.level) for m in report.measurements}
    expect(page.get_by_role("region", name="Runs")).to_contain_text("Replaced")
    expect(page.locator("[data-value='disc_height_anterior C4-C5']")).to_contain_text(
        f"from {before:.1f}"
    )


def test_a_reader_windows_bends_an_outline_shifts_the_levels_and_accepts(page, visit, pacs):
    visit("reader", "BACK1")
    page.get_by_role("link", name="Review", exact=True).click()
    settled(page)
    press(page, "L3-L4")
    before = shown(page, "dural_sac_area", "L3-L4")

    picture = "document.querySelector('canvas').toDataURL()"
    plain = page.evaluate(picture)
    drag(page, centre(page.locator("#stage")), (0, -30), button="right")
    assert page.evaluate(picture) != plain
    press(page, "Reset view")
    assert page.evaluate(picture) == plain

    handles = page.get_by_role("button", name="dural sac outline").all()
    drag(page, max(map(centre, handles), key=lambda point: point[1]), (0, 25))
    after = shown(page, "dural_sac_area", "L3-L4")
    assert after > before + 5
    press(page, "Levels ↑")
    expect(page.locator("#tabs [aria-current=true]")).to_have_text("L2-L3")
    assert shown(page, "dural_sac_area", "L2-L3") == after
    press(page, "Send correction")

    report = report_in(pacs, "BACK1", "corrected")
    assert value(report, "dural_sac_area", "L2-L3").value == pytest.approx(after, abs=0.51)
    assert "L5-S1" not in {m.level for m in report.measurements}

    page.wait_for_url(re.compile("done=review"))
    find(page, "BACK2")
    page.get_by_role("link", name="Review", exact=True).click()
    press(page, "Accept")
    assert report_in(pacs, "BACK2", "accepted by Test reader").measurements


def test_a_reader_marks_up_declined_studies_and_rejects_a_result(page, visit, pacs):
    visit("reader", "NOISE1")
    page.get_by_role("link", name="Mark up").click()
    settled(page)
    x, y = centre(page.locator("#stage"))
    mm_a_pixel = 48 * 1.5 / page.locator("canvas").bounding_box()["width"]
    for structure, down, radius in (("disc", -100, 150), ("dural sac", 150, 70)):
        press(page, f"Draw {structure}")
        for turn in (math.tau * n / 8 for n in range(8)):
            page.mouse.click(x + radius * math.cos(turn), y + down + radius * math.sin(turn))
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=f"{structure} outline")).to_have_count(12)
    page.locator("#level").select_option("L4-L5")
    press(page, "Send correction")
    area = value(report_in(pacs, "NOISE1", "corrected"), "dural_sac_area", "L4-L5").value
    assert area == pytest.approx(math.pi * (70 * mm_a_pixel) ** 2, rel=0.03)

    page.wait_for_url(re.compile("done=review"))
    find(page, "NOISE2")
    page.get_by_role("link", name="Mark up").click()
    settled(page)
    page.get_by_label("Place a corner").select_option("C4 upper posterior")
    for across, down in ((-60, -50), (60, -50), (-60, 50), (60, 50)):
        page.mouse.click(x + across, y + down)
    mm_a_pixel = 200 * 0.5 / page.locator("canvas").bounding_box()["width"]
    height = shown(page, "vertebral_height_anterior", "C4")
    assert height == pytest.approx(100 * mm_a_pixel, abs=0.2)
    press(page, "Send correction")

    page.wait_for_url(re.compile("done=review"))
    find(page, "NECK2")
    page.get_by_role("link", name="Review", exact=True).click()
    settled(page)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Reject…")
    assert not report_in(pacs, "NECK2", "rejected by Test reader").measurements


def test_a_researcher_filters_a_cohort_and_downloads_it(page, visit, pacs):
    tight = value(report_in(pacs, "BACK2"), "dural_sac_area", "L4-L5").value
    visit("viewer", "BACK2")
    expect(page.get_by_role("link", name="Review", exact=True)).to_have_count(0)
    page.get_by_role("link", name="Cohort").click()
    page.get_by_role("link", name="1 year").click()
    page.wait_for_url(re.compile("since="))
    page.get_by_label("Measurement").select_option("dural_sac_area")
    page.get_by_label("Level").select_option("L4-L5")
    page.get_by_label("At least").fill(str(tight - 1))
    page.get_by_label("Below").fill(str(tight + 1))
    press(page, "Show")
    expect(page.get_by_role("group", name="Histogram")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download CSV")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == page.locator(".rows tbody tr").count() > 0
    assert {(row["level"], "patient_name" in row) for row in rows} == {("L4-L5", False)}
    assert [float(row["value"]) for row in rows] == pytest.approx([tight] * len(rows), abs=1)
