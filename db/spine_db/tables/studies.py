"""What came in: studies, their instances, and each study's timeline."""

import unicodedata
from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from spine_db.clock import now
from spine_db.tables.base import NEVER_REUSE_IDS, Base, Id
from spine_db.tables.runs import Run

# In byte order, the texts that start alike lie together in an index, whatever the locale.
BYTE_ORDERED = Text().with_variant(Text(collation="C"), "postgresql")


def name_key(name: str) -> str:
    """A name as it is searched for: words without case, accents or punctuation."""
    plain = unicodedata.normalize("NFKD", name.replace("^", " ").replace(",", " ")).casefold()
    return " ".join("".join(c for c in plain if c.isalnum() or c == " ").split())[:200]


class StudyStatus(StrEnum):
    WAITING = "waiting"  # for quiet, for a worker, or for another try
    RUNNING = "running"
    MEASURED = "measured"
    DECLINED = "declined"
    FAILED = "failed"


class Study(Base):
    """One patient's images of one kind under one Study Instance UID.

    A UID that holds both MR and radiographs, or that came under two patients, has a row for each.
    """

    __tablename__ = "studies"
    __table_args__ = (
        UniqueConstraint("study_uid", "patient_key", "kind"),
        Index(None, "status", "id"),
        Index(None, "kind", "id"),
        Index(None, "study_date", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    study_uid: Mapped[str]  # empty for a file whose header cannot be read
    patient_key: Mapped[str]  # a digest of what tells patients apart
    kind: Mapped[str | None]  # none where no model takes any of its objects
    identity: Mapped[str] = mapped_column(default="")  # a digest of all that names the patient

    patient_id: Mapped[str] = mapped_column(default="", index=True)
    issuer: Mapped[str] = mapped_column(default="")
    patient_name: Mapped[str] = mapped_column(default="")
    name_key: Mapped[str] = mapped_column(BYTE_ORDERED, default="", index=True)
    birth_date: Mapped[date | None]
    sex: Mapped[str] = mapped_column(default="")
    age_years: Mapped[float | None]
    accession: Mapped[str] = mapped_column(default="", index=True)
    study_date: Mapped[date | None]
    study_time: Mapped[str] = mapped_column(default="")
    description: Mapped[str] = mapped_column(default="")
    scanner: Mapped[str] = mapped_column(default="")

    sender: Mapped[str] = mapped_column(default="")  # AET@ADDRESS
    pulled: Mapped[bool] = mapped_column(default=False)
    sends: Mapped[bool] = mapped_column(default=True)  # whether results go out unasked
    withheld: Mapped[bool] = mapped_column(default=False)  # it lost images to another patient
    images: Mapped[int] = mapped_column(default=0)  # its inputs; a purge leaves the count
    first_received_at: Mapped[datetime] = mapped_column(default=now, index=True)
    last_received_at: Mapped[datetime] = mapped_column(default=now)
    stored_at: Mapped[datetime | None] = mapped_column(index=True)  # its newest file, if any
    purged_at: Mapped[datetime | None]

    status: Mapped[StudyStatus] = mapped_column(default=StudyStatus.WAITING)
    reason: Mapped[str | None]
    run_id: Mapped[int | None] = mapped_column(index=True)  # the current run

    run: Mapped[Run | None] = relationship(
        primaryjoin="foreign(Study.run_id) == Run.id", post_update=True
    )
    runs: Mapped[list[Run]] = relationship(order_by=Run.id, viewonly=True)
    events: Mapped[list["Event"]] = relationship(order_by="Event.id", viewonly=True)

    @validates("patient_name")
    def _keep_searchable(self, _: str, name: str) -> str:
        self.name_key = name_key(name)
        return name


class Instance(Base):
    """The latest copy of a received object."""

    __tablename__ = "instances"
    __table_args__ = (UniqueConstraint("study_uid", "sop_uid"),)

    id: Mapped[Id]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    study_uid: Mapped[str]
    sop_uid: Mapped[str] = mapped_column(index=True)
    series_uid: Mapped[str]
    is_input: Mapped[bool]
    file: Mapped[str]  # its name in the file store


class Carrier(Base):
    """The study that an association last carried, which its next object may belong to as well."""

    __tablename__ = "carriers"

    transfer_id: Mapped[str] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    at: Mapped[datetime]


class EventKind(StrEnum):
    RECEIVED = "received"
    RUN = "run"
    UNCHANGED = "unchanged"
    RETRY = "retry"
    REQUESTED = "requested"
    REVIEWED = "reviewed"
    SENT = "sent"
    NOT_SENT = "not_sent"
    IDENTITY = "identity"
    PURGED = "purged"


class Event(Base):
    """A line of a study's timeline. Its text names no patient."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "alert", "id"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[EventKind]
    text: Mapped[str]
    count: Mapped[int] = mapped_column(default=1)  # objects, where the kind is `received`
    alert: Mapped[bool] = mapped_column(default=False)  # wants an admin, until it is dismissed
