from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from spine_db import clock, index
from spine_db.files import Arrival
from spine_db.tables import Discard, Instance, Study

START_NS = clock.time_ns()
OBJECTS = st.tuples(
    st.integers(0, 30),  # when it came; two schedulers may index out of order, or twice
    st.sampled_from("123"),
    st.sampled_from("ABC"),
    st.sampled_from(["lumbar", "lumbar", "cervical", None]),
)


def entry(second, sop_uid, patient, kind):
    return index.Entry(
        arrival=Arrival(START_NS + second * 10**9, f"transfer{second % 3}", "TEST@127.0.0.1"),
        study_uid="1.2",
        sop_uid=sop_uid,
        series_uid="1",
        kind=kind,
        patient=(patient,),
        details=index.Details(patient_id=patient),
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.lists(OBJECTS, min_size=1, max_size=6), min_size=1, max_size=4))
def test_the_newest_copy_of_each_object_is_filed_under_its_own_patient(database, batches):
    with database.write() as session:
        session.execute(delete(Study))
        session.execute(delete(Discard))
    entries = {}
    for batch in batches:
        arrived = [entries.setdefault(facts[0], entry(*facts)) for facts in batch]
        with database.write() as session:
            index.add(session, sorted(arrived, key=lambda each: each.arrival), 5)

    newest = {entries[second].sop_uid: entries[second] for second in sorted(entries)}
    with database.read() as session:
        instances = session.scalars(select(Instance)).all()
        assert {row.sop_uid: row.file for row in instances} == {
            sop_uid: each.arrival.file for sop_uid, each in newest.items()
        }
        replaced = {each.arrival.file for each in entries.values()} - {r.file for r in instances}
        assert set(session.scalars(select(Discard.file))) == replaced
        for study in session.scalars(select(Study)):
            inputs = [newest[r.sop_uid] for r in instances if r.study_id == study.id and r.is_input]
            assert study.images == len(inputs)
            assert {(e.details.patient_id, e.kind) for e in inputs} <= {
                (study.patient_id, study.kind)
            }
