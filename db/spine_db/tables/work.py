"""What is still to do, and the processes that do it."""

from datetime import datetime
from enum import IntEnum

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from spine_db.clock import now
from spine_db.tables.base import NEVER_REUSE_IDS, Base, Id


class Priority(IntEnum):
    """The lowest goes first."""

    LIVE = 0
    BACKGROUND = 1  # pulled studies and bulk reprocessing


class Job(Base):
    """Outstanding work. The row goes when the work is done; a message is only its id."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("task", "subject", "target"),
        Index(None, "queue", "target", "priority", "due_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    task: Mapped[str]
    subject: Mapped[int]  # the id of what it works on: a study, a pull
    target: Mapped[str]  # a destination's name, or empty
    study_id: Mapped[int | None] = mapped_column(
        ForeignKey("studies.id", ondelete="CASCADE"), index=True
    )
    queue: Mapped[str]
    priority: Mapped[int]
    force: Mapped[bool]  # run even if the inputs are those of the current run
    send: Mapped[bool]
    version: Mapped[int]  # counts requests, so that work on older inputs cannot commit
    due_at: Mapped[datetime]
    published_at: Mapped[datetime | None] = mapped_column(index=True)
    attempts: Mapped[int]
    token: Mapped[str | None]  # of the claim that holds it
    lease_until: Mapped[datetime | None] = mapped_column(index=True)
    error: Mapped[str | None]  # why the last attempt failed, if it lived to say


class Heartbeat(Base):
    """A running receiver, scheduler or worker."""

    __tablename__ = "heartbeats"

    name: Mapped[str] = mapped_column(primary_key=True)  # ROLE@HOST:PID
    role: Mapped[str]
    host: Mapped[str]
    pid: Mapped[int]
    queues: Mapped[list[str]] = mapped_column(JSON)
    device: Mapped[str | None]
    slots: Mapped[int]  # jobs that it can work on at once
    busy: Mapped[int]
    started_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime]
    expires_at: Mapped[datetime]  # it is alive until then


class Discard(Base):
    """A file or folder to remove, noted in the transaction that lets go of it."""

    __tablename__ = "discards"

    id: Mapped[Id]
    file: Mapped[str] = mapped_column(index=True)
    due_at: Mapped[datetime] = mapped_column(default=now, index=True)
