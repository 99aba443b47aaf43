import pytest

from spine_models.findings import Reading, Review
from spine_models.sections import sections
from spine_models.summary import summarise
from tests.support import findings as cases


def with_values(case, change):
    values = [m.model_copy(update=change(m)) for m in case.findings.measurements]
    return case.changed(measurements=values).findings


def test_the_sentences_give_headline_values_and_the_furthest_threshold():
    assert summarise(cases.slices().findings) == (
        "Lumbar MRI, measured by software, not verified. Dural sac area: "
        "L3-L4 197 mm², L4-L5 69 mm² (below 75 mm²), L5-S1 197 mm²."
    )


def test_a_flagged_value_is_quoted_with_the_scale_that_it_rests_on():
    assert summarise(cases.film().findings) == (
        "Cervical X-ray, measured by software, not verified. C3-C5 Cobb angle: 13.8° lordosis. "
        "C4-C5 listhesis: 2.6 mm (above 2 mm). Scale of lengths: at the detector."
    )


def test_a_study_without_its_headline_values_does_not_read_as_complete():
    text = summarise(with_values(cases.film(), lambda m: {"headline": False, "flags": ()}))
    assert text.endswith("Measured in part only. No measured value crosses a threshold.")


def test_a_second_models_disagreement_travels_with_the_value():
    reading = Reading(model="other", value=90, agrees=False)
    findings = with_values(cases.slices(), lambda m: {"second_reading": reading} if m.flags else {})
    assert "69 mm² (below 75 mm²; a second model disagrees)" in summarise(findings)


def test_values_of_unnumbered_discs_are_told_apart_by_their_views():
    case = cases.slices()
    views = [
        view.model_copy(update={"level": None, "title": f"Disc {number}"})
        for number, view in enumerate(case.findings.views, start=1)
    ]
    findings = with_values(case.changed(views=views), lambda m: {"level": None})
    assert "disc 1 197 mm², disc 2 69 mm²" in summarise(findings)
    titles = [s.title_of(m) for s in sections(findings) for m in s.measurements]
    assert len(set(titles)) == len(findings.measurements)


def test_views_with_one_title_still_get_a_row_each():
    case = cases.slices()
    views = [v.model_copy(update={"level": None, "title": "Disc"}) for v in case.findings.views]
    names = [section.name for section in sections(case.changed(views=views).findings)]
    assert names == ["Disc", "Disc #2", "Disc #3"]


def test_a_review_replaces_not_verified():
    findings = cases.film().changed(review=Review(reader="tester", verdict="accepted")).findings
    assert "measured by software, accepted by tester." in summarise(findings)


def test_a_note_cannot_be_taken_for_a_normal_result():
    assert summarise(cases.film().declined("The film is too dark.").findings) == (
        "Cervical X-ray: not measured. The film is too dark. "
        "This does not mean that the spine is normal."
    )


def test_a_value_on_an_image_without_a_view_is_refused_rather_than_left_out():
    case = cases.slices()
    with pytest.raises(ValueError, match="view"):
        sections(case.changed(views=case.findings.views[1:]).findings)
