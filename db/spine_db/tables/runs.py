"""What was made: runs, their measurements, their encoded objects and each object's deliveries."""

from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from spine_db.clock import now
from spine_db.tables.base import NEVER_REUSE_IDS, Base, Id
from spine_models.findings import Findings, Status


class Run(Base):
    """One result of a study, by a model or by a reader. Its findings never change."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "status", "finished_at"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    revision: Mapped[int]  # as its objects show it: one more than the last that went out
    status: Mapped[Status]
    reason: Mapped[str | None]
    of_spine: Mapped[bool]
    tentative: Mapped[bool]  # a decline or an unfinished study, which waits longer to go out
    sends: Mapped[bool]
    identity: Mapped[str]  # the study's when the run was made; it goes out under no other
    scanner: Mapped[str]
    model_version: Mapped[str | None]
    model_digest: Mapped[str | None]
    settings_digest: Mapped[str]
    fingerprint: Mapped[str]

    reader: Mapped[str | None]
    verdict: Mapped[str | None] = mapped_column(index=True)
    original_id: Mapped[int | None]  # the model's run that a reader's run goes back to

    started_at: Mapped[datetime]
    finished_at: Mapped[datetime] = mapped_column(default=now, index=True)
    turnaround_seconds: Mapped[float | None]  # from the last image; none unless it came live

    # Last, because SQLite reads through a long value to reach any column after it.
    pixel_digests: Mapped[dict[str, str]] = mapped_column(JSON, deferred=True)
    findings_json: Mapped[str] = mapped_column(deferred=True)

    objects: Mapped[list["Output"]] = relationship(order_by="Output.id", back_populates="run")

    @property
    def findings(self) -> Findings:
        return Findings.model_validate_json(self.findings_json)


class MeasurementRow(Base):
    """A measurement of a study's current run. Earlier runs keep theirs in their findings.

    The study's date, age and sex are repeated, so that one index answers a cohort query.
    """

    __tablename__ = "measurements"
    __table_args__ = (
        Index(
            "ix_measurements_cohort",
            *("name", "level", "value", "study_date", "age_years", "sex", "contrast", "position"),
            *("study_id", "id"),
        ),
    )

    id: Mapped[Id]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    run_id: Mapped[int]
    name: Mapped[str]
    level: Mapped[str | None]
    value: Mapped[float]
    unit: Mapped[str]
    low: Mapped[float | None]
    high: Mapped[float | None]
    flags: Mapped[str]  # joined by "; "
    contrast: Mapped[str | None]
    position: Mapped[str | None]
    scale: Mapped[str | None]
    image_uid: Mapped[str]
    frame: Mapped[int | None]
    study_date: Mapped[date | None]
    age_years: Mapped[float | None]
    sex: Mapped[str]


class Output(Base):
    """An encoded result object. Every try at every destination sends this file."""

    __tablename__ = "outputs"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Id]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    kind: Mapped[str]
    serves: Mapped[list[str]] = mapped_column(JSON)  # a destination with any of these takes it
    sop_class: Mapped[str]
    sop_uid: Mapped[str]
    series_uid: Mapped[str]
    file: Mapped[str]  # its name in the file store

    run: Mapped[Run] = relationship(back_populates="objects")
    deliveries: Mapped[list["Delivery"]] = relationship(
        order_by="Delivery.id", back_populates="output"
    )


class DeliveryState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"  # refused, or out of retries
    CANCELLED = "cancelled"


class Delivery(Base):
    __tablename__ = "deliveries"
    __table_args__ = (
        UniqueConstraint("output_id", "destination"),
        Index(None, "state", "destination"),
    )

    id: Mapped[Id]
    output_id: Mapped[int] = mapped_column(ForeignKey("outputs.id", ondelete="CASCADE"))
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"), index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.PENDING)
    attempts: Mapped[int] = mapped_column(default=0)
    exposures: Mapped[int] = mapped_column(default=0)  # tries that the destination may have stored
    detail: Mapped[str] = mapped_column(default="")
    updated_at: Mapped[datetime] = mapped_column(default=now, onupdate=now)

    output: Mapped[Output] = relationship(back_populates="deliveries")
