"""Each query against the same question asked of plain Python lists, on both databases."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from benchmarks.seeding import seed
from spine_db.queries import health, measurements, studies
from spine_db.queries.activity import activity
from spine_db.queries.distribution import distribution
from spine_db.queries.measurements import MeasurementFilter
from spine_db.queries.studies import StudyFilter
from spine_db.tables import MeasurementRow, Study, now
from spine_workers.node import Node
from spine_workers.settings import Settings

DAYS = st.integers(0, 6).map(lambda back: now().date() - timedelta(back))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def session(request, tmp_path_factory):
    is_sqlite = request.param == "sqlite"
    url = None if is_sqlite else request.getfixturevalue("postgresql").new_database()
    node = Node.open(Settings(data=tmp_path_factory.mktemp("seeded"), database_url=url))
    seed(node, 520)
    with node.database.write() as changing:
        changing.get_one(Study, 7).patient_name = "Müller-Test^Zoë"
        changing.get_one(Study, 8).patient_name = "100%_Test"
        changing.get_one(Study, 9).study_date = now().date()  # it came long before its date
        for row in changing.scalars(select(MeasurementRow).filter_by(study_id=9)):
            row.study_date = now().date()
        for row in changing.scalars(select(MeasurementRow).where(MeasurementRow.study_id < 30)):
            row.level = None
    with node.database.read() as reading:
        yield reading
    node.database.close()


@pytest.fixture(scope="module")
def all_studies(session):
    return session.scalars(select(Study).order_by(Study.id.desc())).all()


@pytest.fixture(scope="module")
def all_values(session):
    columns = MeasurementRow.__table__.columns
    return session.execute(select(columns).order_by(columns.study_id.desc(), columns.id)).all()


def ids(session, **wanted):
    return [study.id for study in studies.every(session, StudyFilter(**wanted), batch=90)]


@settings(max_examples=12)
@given(
    kind=st.sampled_from([None, "lumbar", "cervical"]),
    status=st.sampled_from([None, "measured", "declined"]),
    since=st.none() | DAYS,
)
def test_pages_of_studies_hold_each_match_once(session, all_studies, kind, status, since):
    expected = [
        study
        for study in all_studies
        if kind in (None, study.kind)
        and status in (None, study.status)
        and (since is None or study.study_date >= since)
    ]
    if since:
        expected.sort(key=lambda study: study.study_date, reverse=True)
    assert ids(session, kind=kind, status=status, since=since) == [s.id for s in expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((name, [7]) for name in ("muller", "MÜLLER-TEST, zoe", " Müller-Test^Z ", "a7")),
        ("100%", [8]),
        *((text, []) for text in ("%", "_", "zoe", "A7' OR '1'='1", "\\", "A99999")),
    ],
)
def test_search_ignores_case_and_accents_and_has_no_wildcards(session, text, expected):
    assert ids(session, search=text) == expected


def test_studies_are_found_by_patient_review_and_delivery(session, all_studies):
    patient = all_studies[-1].patient_id
    assert ids(session, patient=patient) == [s.id for s in all_studies if s.patient_id == patient]
    assert ids(session, review="accepted") == [
        s.id for s in all_studies if s.run.verdict == "accepted"
    ]
    assert ids(session, review="none") == [s.id for s in all_studies if not s.run.verdict]
    assert ids(session, delivery="failed") == [500]


@pytest.mark.parametrize("name", ["", "0", "9" * 19, "9" * 40, "-1", "1.2.3", "٣"])
def test_a_name_that_is_no_id_and_no_uid_names_nothing(session, name):
    assert studies.named(session, name) == ()


@st.composite
def cohorts(draw):
    name = draw(st.sampled_from(["dural_sac_area", "disc_diameter", "listhesis"]))
    return MeasurementFilter(
        name=name,
        level=draw(st.sampled_from([None, "none", "C4-C5" if name == "listhesis" else "L4-L5"])),
        at_least=draw(st.sampled_from([None, None, -0.3, 33])),
        below=draw(st.sampled_from([None, None, 35.5, 75])),
        min_age=draw(st.sampled_from([None, 40])),
        max_age=draw(st.sampled_from([None, 70])),
        sex=draw(st.sampled_from([None, "F"])),
        until=draw(st.none() | DAYS),
    )


def belongs(row, wanted):
    age = row.age_years
    return (
        wanted.name in (None, row.name)
        and wanted.level in (None, row.level or "none")
        and (wanted.at_least is None or row.value >= wanted.at_least)
        and (wanted.below is None or row.value < wanted.below)
        and (wanted.min_age is None or (age is not None and age >= wanted.min_age))
        and (wanted.max_age is None or (age is not None and int(age) <= wanted.max_age))
        and wanted.sex in (None, row.sex)
        and (wanted.until is None or row.study_date <= wanted.until)
    )


def paged(session, wanted, limit):
    page = measurements.find(session, wanted, limit=limit)
    while True:
        yield from (row.value for row in page.items)
        if not page.after:
            return
        page = measurements.find(session, wanted, limit=limit, after=page.after)


@settings(max_examples=15)
@given(wanted=cohorts())
def test_pages_export_and_distribution_agree_on_a_cohort(session, all_values, wanted):
    values = [row.value for row in all_values if belongs(row, wanted)]
    assert list(paged(session, wanted, 101)) == values
    column = measurements.FIELDS.index("value")
    assert sorted(row[column] for row in measurements.stream(session, wanted)) == sorted(values)
    spread = distribution(session, wanted)
    if not values:
        assert spread is None
        return
    assert [b.count for b in spread.bins] == [
        sum(b.low <= value < b.high for value in values) for b in spread.bins
    ]
    assert spread.count == len(values)
    assert [
        *(spread.least, spread.lower_quartile, spread.median),
        *(spread.upper_quartile, spread.greatest),
    ] == pytest.approx(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist())


def test_all_measurements_up_to_a_date_are_paged(session, all_values):
    wanted = MeasurementFilter(until=now().date() - timedelta(4), sex="M")
    expected = [row.value for row in all_values if belongs(row, wanted)]
    assert list(paged(session, wanted, 700)) == expected != []


def test_one_value_has_a_distribution(session, all_values):
    row = next(row for row in all_values if row.name == "cobb_angle" and row.study_id == 522)
    wanted = MeasurementFilter(name=row.name, at_least=row.value, below=row.value + 1e-9)
    spread = distribution(session, wanted)
    assert spread.least == spread.median == spread.greatest == row.value
    assert len(spread.bins) == 1


def test_the_catalogue_has_every_name_and_level(session, all_values):
    found = {(e.name, level) for e in measurements.catalogue(session) for level in e.levels}
    assert found == {(row.name, row.level) for row in all_values if row.level}


@pytest.mark.parametrize("days", [1, 3])
def test_activity_counts_what_lies_in_its_period(session, all_studies, days):
    lately = activity(session, days)
    start = lately.arrivals[0].start
    assert 0 < lately.arrived == sum(s.first_received_at >= start for s in all_studies) < 500
    runs = [(s.kind, s.run) for s in all_studies if s.run.finished_at >= start]
    counts = Counter((kind, run.status) for kind, run in runs)
    assert {(o.kind, o.status): o.count for o in lately.outcomes} == counts
    reasons = Counter(run.reason for _, run in runs if run.status == "declined")
    assert {decline.reason: decline.count for decline in lately.declines} == reasons
    waits = [
        r.turnaround_seconds for _, r in runs if r.status == "measured" and r.turnaround_seconds
    ]
    assert lately.p95_turnaround_seconds == np.quantile(waits, 0.95, method="inverted_cdf")
    assert +Counter(health.study_counts(session)) == Counter(s.status for s in all_studies)


def test_sqlite_works_no_harder_for_a_page_when_it_holds_more(tmp_path):
    """Counted in steps of its virtual machine, which a query that lost its index multiplies."""
    questions = {
        "list": lambda s: studies.find(s, StudyFilter(), limit=20),
        "search": lambda s: studies.find(s, StudyFilter(search="A77")),
        "status": lambda s: studies.find(s, StudyFilter(status="declined"), limit=5),
        "dates": lambda s: studies.find(s, StudyFilter(until=now().date()), limit=20),
        "activity": activity,
        "alerts": health.alerts,
        "catalogue": measurements.catalogue,
        "values": lambda s: measurements.find(s, MeasurementFilter(), limit=50),
        "cohort": lambda s: measurements.find(s, MeasurementFilter(name="disc_area"), limit=25),
    }
    steps = Counter()
    for count in (150, 1500):
        node = Node.open(Settings(data=tmp_path / str(count)))
        seed(node, count)
        with node.database.read() as session:
            for name, ask in questions.items():
                driver = session.connection().connection.driver_connection
                driver.set_progress_handler(lambda key=(name, count): steps.update([key]), 100)
                ask(session)
        node.database.close()
    assert [name for name in questions if steps[name, 1500] > 2 * steps[name, 150] + 3] == []
