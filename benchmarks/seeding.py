"""A node that has run for years, made in a minute: rows for many studies, and a few with images."""

import random
from collections import Counter
from datetime import date, timedelta

from sqlalchemy import JSON, case, func, insert, literal, select, text, union_all

from dicom_node.images.synthetic import to_datasets, write
from spine_db import studies
from spine_db.tables import (
    AuditEntry,
    Delivery,
    Event,
    Instance,
    MeasurementRow,
    Output,
    Run,
    Study,
    Tally,
    now,
)
from spine_db.tables.studies import name_key
from spine_models.findings import Algorithm, Findings
from spine_models.summary import summarise
from spine_workers.kinds import KINDS

STUDIES_A_DAY = 100
DESTINATION = "PACS@127.0.0.1:104"
WORDS = ("Alfa", "Bravo", "Charlie", "Delta", "Echo", "Foxtrot", "Golf", "Hotel", "India", "Kilo")
REASONS = ("No axial series was found.", "No lateral view of the neck was found.")
VERSIONS = ("a1b2c3d4", "e5f6a7b8")
_BATCH = 5000


def seed(node, count):
    """Fill an empty node. Of 100 studies 88 are measured, and 5 of those reviewed.

    Each measured study has all its kind's measurement rows. Only the last study of each kind has
    images and whole findings; their ids are returned by kind.
    """
    chance = random.Random(0)
    phantoms = {name: kind.phantom(0) for name, kind in KINDS.items()}
    tallies = Counter()
    with node.database.write() as session:
        connection = session.connection()
        for start in range(0, count, _BATCH):
            numbers = range(start + 1, min(start + _BATCH, count) + 1)
            rows = [_rows(number, count, chance, tallies) for number in numbers]
            connection.execute(insert(Study), [study for study, _ in rows])
            connection.execute(insert(Run), [run for _, run in rows])
        names = [column.name for column in Tally.__table__.columns]
        totals = [(*key, n, 0.8 * n * bool(key[-1])) for key, n in tallies.items()]
        connection.execute(insert(Tally), [dict(zip(names, row, strict=True)) for row in totals])
        _add_measurements(connection, phantoms)
        _add_history(connection)
        if not node.database.is_sqlite:
            for table in ("studies", "runs", "outputs"):
                connection.execute(text(f"SELECT setval('{table}_id_seq', {count})"))
        whole = {name: _add_whole(node, session, name, each) for name, each in phantoms.items()}
    if not node.database.is_sqlite:  # as autovacuum would have long ago
        with node.database.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").execute(
                text("VACUUM ANALYZE")
            )
    return whole


def _rows(number, count, chance, tallies):
    at = now() - timedelta(days=(count - number + chance.random()) / STUDIES_A_DAY)
    kind, scanner = chance.choice(list(KINDS)), chance.randrange(4)
    status = chance.choices(("measured", "declined", "failed"), (88, 11.9, 0.1))[0]
    verdicts = chance.choices((None, "accepted", "corrected"), (95, 4, 1))
    verdict = verdicts[0] if status == "measured" else None
    reason = {"declined": chance.choice(REASONS), "failed": "A test failure."}.get(status)
    patient = chance.randrange(count * 2 // 3)
    name = f"{WORDS[patient % 10]}{patient // 10 % 1000}^Phantom"
    born = date(1935, 1, 1) + timedelta(days=patient * 7919 % 24_000)
    version = VERSIONS[at > now() - timedelta(days=60)]
    common = {"id": number, "status": status, "reason": reason}
    common["scanner"] = f"Test {kind} scanner {scanner + 1}"
    study = common | {
        "study_uid": f"2.25.{chance.getrandbits(120)}",
        "kind": kind,
        "run_id": number,
        "patient_key": str(patient),
        "patient_id": f"P{patient}",
        "birth_date": born,
        "patient_name": name,
        "name_key": name_key(name),
        "sex": "FM"[patient // 10 % 2],
        "age_years": (at.date() - born).days // 365,
        "study_date": at.date(),
        "accession": f"A{number}",
        "images": 100 if kind == "lumbar" else 2,
        "first_received_at": at,
        "last_received_at": at,
        "purged_at": at,
    }
    findings = (
        f'{{"study_uid":"","kind":"{kind}","title":"","status":"declined","reason":"Seeded."}}'
    )
    run = common | {
        "study_id": number,
        "revision": 1,
        "of_spine": True,
        "tentative": False,
        "sends": True,
        **dict.fromkeys(("identity", "settings_digest", "fingerprint"), ""),
        **dict.fromkeys(("model_version", "model_digest"), version),
        "reader": verdict and "Test Reader",
        "verdict": verdict,
        "started_at": at,
        "finished_at": at,
        "turnaround_seconds": 5 + chance.expovariate(0.7),
        "pixel_digests": {},
        "findings_json": findings,
    }
    key = at.date().replace(day=1), kind, version, common["scanner"]
    tallies[*key, status, ""] += status != "failed"
    if verdict:
        tallies[*key, verdict, ""] += 1
        tallies[
            *key, *(("dural_sac_area", "mm2") if kind == "lumbar" else ("cobb_angle", "deg"))
        ] += 1
    return study, run


def _add_measurements(connection, phantoms):
    """In the database itself, with the indexes built afterwards, which is many times faster."""
    model = union_all(
        *(
            select(
                *(literal(kind).label("kind"), literal(place).label("place")),
                *(literal(getattr(m, name)).label(name) for name in ("name", "level", "unit")),
                literal(m.value).label("value"),
            )
            for kind, phantom in phantoms.items()
            for place, m in enumerate(phantom.truth.measurements, start=1)
        )
    ).subquery()
    mixed = (Study.id * Study.id % 99_991 + 1) * (model.c.place + Study.id % 97)
    noise = (mixed % 1009 + mixed * 7 % 1013 + mixed * 13 % 1019) / 1520.0 - 1  # a bell within ±1
    value = model.c.value + noise * (0.6 * func.abs(model.c.value) + 1)
    columns = {
        "study_id": Study.id,
        "run_id": Study.id,
        "image_uid": Study.study_uid,
        **{name: model.c[name] for name in ("name", "level", "unit")},
        "value": value,
        "low": value - 1.5,
        "high": value + 1.5,
        "flags": literal(""),
        **{name: getattr(Study, name) for name in ("study_date", "age_years", "sex")},
    }
    measured = (Study.kind == model.c.kind) & (Study.status == "measured")
    rows = select(*columns.values()).join_from(Study, model, measured).order_by(Study.id)
    table = MeasurementRow.__table__
    for index in table.indexes:
        index.drop(connection)
    connection.execute(insert(table).from_select(list(columns), rows))
    for index in table.indexes:
        index.create(connection)


def _add_history(connection):
    """A report for each study and its delivery, one in a thousand failed; events; the trail."""

    def fill(table, **columns):
        values = (v if hasattr(v, "label") else literal(v) for v in columns.values())
        rows = select(*values).select_from(Study)
        connection.execute(insert(table).from_select(list(columns), rows))

    uids = dict.fromkeys(("sop_uid", "series_uid"), Study.study_uid)
    uids["file"] = "results/seeded/" + Study.study_uid + "/1.dcm"
    serves = literal(["sr"], JSON)
    fill(Output, id=Study.id, run_id=Study.id, kind="sr", serves=serves, sop_class="", **uids)
    refused = Study.id % 1000 == 500
    fill(
        Delivery,
        output_id=Study.id,
        study_id=Study.id,
        destination=DESTINATION,
        attempts=1,
        state=case((refused, "failed"), else_="sent"),
        detail=case((refused, "It refused the object."), else_=""),
        updated_at=Study.last_received_at,
    )
    for kind in ("received", "run", "sent"):
        fill(Event, study_id=Study.id, at=Study.last_received_at, kind=kind, text=f"{kind}.")
        fill(
            AuditEntry, at=Study.last_received_at, actor="", action=kind, study_uid=Study.study_uid
        )


def _add_whole(node, session, name, phantom):
    kind, datasets = KINDS[name], to_datasets(phantom.study)
    uid = datasets[0].StudyInstanceUID
    study = Study(study_uid=uid, patient_key="", kind=name, patient_name="Whole^Phantom")
    study.images, study.study_date = len(datasets), now().date()
    session.add(study)
    session.flush()
    paths = write(datasets, node.store.path(f"images/{name}"))
    for dataset, path in zip(datasets, paths, strict=True):
        session.add(
            Instance(
                study_id=study.id,
                study_uid=uid,
                sop_uid=dataset.SOPInstanceUID,
                series_uid=dataset.SeriesInstanceUID,
                is_input=True,
                file=str(path.relative_to(node.store.root)),
            )
        )
    about = {"study_uid": uid, "kind": name, "title": kind.title, "status": "measured"}
    algorithm = Algorithm(name=kind.algorithm, version=VERSIONS[-1], digest=VERSIONS[-1])
    findings = Findings(**dict(phantom.truth), **about, algorithm=algorithm)
    studies.add_run(
        *(session, study, findings.model_copy(update={"summary": summarise(findings)})),
        revision=1,
        tentative=False,
        sends=True,
        started_at=now(),
        settings_digest="",
        fingerprint="",
        pixel_digests={},
    )
    return study.id
