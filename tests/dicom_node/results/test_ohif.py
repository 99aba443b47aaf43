"""Our results in the real OHIF, over the real Orthanc. Each test leaves screenshots in tmp_path."""

import pytest

from dicom_node.results.encoding import encode
from spine_models.sections import sections
from tests.support import findings as cases
from tests.support import ohif

STUDIES = {
    "lumbar slabs": lambda: cases.phantom("lumbar"),
    "two cervical films": lambda: cases.phantom("cervical", "flexion", "extension"),
    "enhanced and turned": lambda: cases.slices(enhanced=True, turn_deg=25),
}


@pytest.fixture
def view(orthanc, page, tmp_path):
    with ohif.serving_ohif(orthanc) as url:

        def send_and_open(case, **options):
            results = encode(case.findings, case.sources(tmp_path), **options)
            for content in [*case.datasets, *(result.content for result in results)]:
                orthanc.upload(content)
            ohif.open_study(page, url, case.findings.study_uid)

        yield send_and_open


@pytest.mark.parametrize("study", STUDIES)
def test_ohif_lists_each_value_on_its_image_and_computes_the_same(study, view, page, tmp_path):
    case = STUDIES[study]()
    ours = {
        section.title_of(m) + ("" if m.shape else f": {m.text}"): m
        for section in sections(case.findings)
        for m in section.measurements
    }
    view(case, kinds=["sr"], editable=True)
    ohif.open_series(page, "Spine measurements")
    ohif.hydrate(page)
    assert len(ours) == len(case.findings.measurements)
    assert ohif.listed(page).keys() == ours.keys()

    theirs = ohif.computed(page, [label for label, m in ours.items() if m.shape])
    page.screenshot(path=tmp_path / "editable.png")
    for label, m in ours.items():
        assert (theirs[label]["image_uid"], theirs[label]["frame"]) == (m.image_uid, m.frame or 1)
        if m.shape:
            allowed = {"mm": 0.2, "mm2": 0.02 * m.value, "deg": 0.5}[m.unit]
            assert theirs[label]["computed"] == pytest.approx(abs(m.value), abs=allowed), label


def test_ohif_draws_a_plain_report_and_opens_the_first_slabs_segmentation(view, page, tmp_path):
    view(cases.slices(slabs=True), kinds=["sr", "seg"])
    ohif.open_series(page, "Spine measurements")
    page.locator(".svg-layer").get_by_text("L3-L4 dural sac area").wait_for()
    page.screenshot(path=tmp_path / "plain.png")
    ohif.open_series(page, "Spine segments")
    page.get_by_text("Do you want to open this Segmentation?").wait_for()
    page.screenshot(path=tmp_path / "segmentation.png")
