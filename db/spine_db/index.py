"""Filing received objects under their studies, and asking for those studies to be measured."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from spine_db import deliveries, discards, pulls, studies, tallies, timeline
from spine_db.files import Arrival
from spine_db.tables import (
    Carrier,
    Delivery,
    Event,
    EventKind,
    Instance,
    Priority,
    Run,
    Study,
)

MAX_TEXT = 256  # DICOM allows 194 characters at most in these; an index would refuse far more


@dataclass(frozen=True, kw_only=True)
class Details:
    """What a study's row repeats from the header of its latest image."""

    patient_id: str = ""
    issuer: str = ""
    patient_name: str = ""
    birth_date: date | None = None
    sex: str = ""
    age_years: float | None = None
    accession: str = ""
    study_date: date | None = None
    study_time: str = ""
    description: str = ""
    scanner: str = ""


@dataclass(frozen=True, kw_only=True)
class Entry:
    arrival: Arrival
    study_uid: str  # empty where the header cannot be read
    sop_uid: str
    series_uid: str
    kind: str | None  # none for an object that is no input
    details: Details
    patient: tuple[str, ...] = ()  # images that differ in this are never measured together

    @property
    def patient_key(self) -> str:
        return _digest(*self.patient)

    @property
    def identity(self) -> str:
        details = self.details
        return _digest(self.patient_key, details.patient_name, details.birth_date, details.sex)


def add(session: Session, entries: Iterable[Entry], quiet_seconds: float) -> None:
    """Index entries, oldest first. One that is already indexed changes nothing."""
    by_uid: dict[str, list[Entry]] = {}
    for entry in entries:
        by_uid.setdefault(entry.study_uid or entry.arrival.file, []).append(entry)
    carried: dict[str, tuple[Arrival, Study]] = {}
    for group in by_uid.values():
        filing = _Filing.begin(session, group)
        for entry in group:
            study = filing.add(entry)
            last = carried.get(entry.arrival.transfer_id)
            if study and (last is None or last[0] < entry.arrival):
                carried[entry.arrival.transfer_id] = entry.arrival, study
        filing.end(timedelta(seconds=quiet_seconds))
    for arrival, study in carried.values():
        if study in session:
            session.merge(
                Carrier(transfer_id=arrival.transfer_id, study_id=study.id, at=arrival.at)
            )


@dataclass
class _Filing:
    """A batch's changes to the rows of one Study Instance UID."""

    session: Session
    uid: str
    rows: list[Study]
    instances: dict[str, Instance]
    elsewhere: dict[str, list[Instance]]  # the same images under other Study Instance UIDs
    changed: dict[Study, datetime] = field(default_factory=dict)  # when its inputs last did
    lost_to: dict[Study, Study] = field(default_factory=dict)
    received: Counter[tuple[Study, str]] = field(default_factory=Counter)
    has_new_row: bool = False

    @classmethod
    def begin(cls, session: Session, group: list[Entry]) -> "_Filing":
        uid = _bounded(group[0].study_uid)
        rows = session.scalars(select(Study).filter_by(study_uid=uid)) if uid else ()
        known = select(Instance).where(Instance.sop_uid.in_([_bounded(e.sop_uid) for e in group]))
        filing = cls(session, uid, list(rows), {}, defaultdict(list))
        for instance in session.scalars(known).all():
            if instance.study_uid == uid:
                filing.instances[instance.sop_uid] = instance
            elif instance.is_input:
                filing.elsewhere[instance.sop_uid].append(instance)
        return filing

    def add(self, entry: Entry) -> Study | None:
        """The newest copy of an instance is the one that is kept."""
        arrival, sop_uid = entry.arrival, _bounded(entry.sop_uid)
        instance = self.instances.get(sop_uid)
        if instance and instance.file >= arrival.file:
            if instance.file != arrival.file:
                discards.discard(self.session, [arrival.file])
            return None

        study = self._row_for(entry)
        if entry.kind:
            self._take_from_others(study, self.elsewhere[sop_uid])
        if instance is None:
            instance = self.instances[sop_uid] = Instance(study_uid=self.uid, sop_uid=sop_uid)
            self.session.add(instance)
        else:
            discards.discard(self.session, [instance.file])
            before = next(row for row in self.rows if row.id == instance.study_id)
            if instance.is_input:
                self.changed[before] = arrival.at
                if entry.kind and before.patient_key != study.patient_key:
                    self._hand_over(before, study)
                    self.lost_to[before] = study
                    self.lost_to.pop(study, None)
        instance.study_id, instance.file = study.id, arrival.file
        instance.series_uid, instance.is_input = _bounded(entry.series_uid), entry.kind is not None

        self.received[study, arrival.sender] += 1
        study.stored_at = max(study.stored_at or arrival.at, arrival.at)
        if entry.kind == study.kind:  # so not a report that came along with the images
            if arrival.at >= study.last_received_at:
                self._describe(study, entry)
            self.changed[study] = study.last_received_at
        return study

    def end(self, quiet: timedelta) -> None:
        for (study, sender), count in self.received.items():
            timeline.note_received(self.session, study, sender, count)
        for study, at in self.changed.items():
            inputs = select(func.count()).where(Instance.study_id == study.id, Instance.is_input)
            images = self.session.execute(inputs).scalar_one()
            study.images = max(images, study.images if study.purged_at else 0)
            priority = Priority.BACKGROUND if study.pulled else Priority.LIVE
            studies.request_run(self.session, study, priority, due_at=at + quiet, send=study.sends)
        for old, new in self.lost_to.items():
            _warn_if_sent(self.session, old)
            if old.images == 0:
                self._merge(old, new)
        self._warn_of_two_patients()

    def _row_for(self, entry: Entry) -> Study:
        patient_key = entry.patient_key
        if entry.kind is None and self.rows:
            return max(self.rows, key=lambda row: row.patient_key == patient_key)
        for row in self.rows:
            if row.kind is None:  # other objects came before the first image
                row.kind, row.patient_key, row.purged_at = entry.kind, patient_key, None
                row.last_received_at = entry.arrival.at
            if (row.kind, row.patient_key) == (entry.kind, patient_key):
                return row
        at, pulled_sends = entry.arrival.at, pulls.origin(self.session, self.uid)
        row = Study(study_uid=self.uid, patient_key=patient_key, kind=entry.kind)
        row.first_received_at = row.last_received_at = at
        row.pulled, row.sends = pulled_sends is not None, pulled_sends is not False
        self.session.add(row)
        self.session.flush()
        self.rows.append(row)
        self.has_new_row = True
        return row

    def _hand_over(self, old: Study, new: Study) -> None:
        studies.withhold(self.session, old, True)
        studies.withhold(self.session, new, False)

    def _take_from_others(self, study: Study, copies: list[Instance]) -> None:
        """A wrong worklist entry is corrected by moving its images to the right patient's study.

        The two are not merged, because an anonymiser may have given other images the same UIDs.
        """
        for copy in copies:
            other = self.session.get_one(Study, copy.study_id)
            if other.patient_key != study.patient_key and not other.withheld:
                self._hand_over(other, study)
                timeline.alert(self.session, other, EventKind.IDENTITY, _MOVED)
                _warn_if_sent(self.session, other)

    def _describe(self, study: Study, entry: Entry) -> None:
        if study.identity not in ("", identity := entry.identity):
            _warn_if_sent(self.session, study)
        study.identity, study.sender = identity, entry.arrival.sender
        study.last_received_at = entry.arrival.at
        listed = study.study_date, study.age_years, study.sex
        for name, value in asdict(entry.details).items():
            setattr(study, name, value[:MAX_TEXT] if isinstance(value, str) else value)
        if study.run and listed != (study.study_date, study.age_years, study.sex):
            studies.list_values(self.session, study)

    def _merge(self, old: Study, new: Study) -> None:
        """Every image has come again under another patient, so the history is that patient's."""
        if old.run and (new.run is None or (old.run.reader and not new.run.reader)):
            studies.make_current(self.session, new, old.run)
        timeline.dismiss(self.session, old, Event.kind == EventKind.NOT_SENT)
        for study in (old, new):
            tallies.remove(self.session, study)
        for table in (Run, Delivery, Event, Instance):
            self.session.execute(update(table).filter_by(study_id=old.id).values(study_id=new.id))
        tallies.restore(self.session, new)
        new.first_received_at = min(old.first_received_at, new.first_received_at)
        deliveries.cancel(self.session, new, "The patient was corrected.", sparing=new.run)
        timeline.note(
            self.session, new, EventKind.IDENTITY, "Every image came again under this patient."
        )
        timeline.dismiss(self.session, new, Event.text == _TWO_PATIENTS)
        self.session.delete(old)
        self.session.flush()
        self.rows.remove(old)

    def _warn_of_two_patients(self) -> None:
        if (self.has_new_row or self.lost_to) and len({row.patient_key for row in self.rows}) > 1:
            for row in self.rows:
                timeline.alert(self.session, row, EventKind.IDENTITY, _TWO_PATIENTS)


_TWO_PATIENTS = (
    "This Study Instance UID came under more than one patient. Their images are kept apart; "
    "check the study in the PACS."
)
_MOVED = (
    "Its images came again in another patient's study. Delete this one if it was misfiled, "
    "or resend it if not."
)


def _warn_if_sent(session: Session, study: Study) -> None:
    if deliveries.exposed(session, study):
        text = (
            "The patient's identity changed after a result was sent. "
            "Check that the PACS does not show that result under the wrong patient."
        )
        timeline.alert(session, study, EventKind.IDENTITY, text)


def _bounded(uid: str) -> str:
    return uid if len(uid) <= MAX_TEXT else _digest(uid)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
