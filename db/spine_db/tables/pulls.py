"""Studies that we fetch from an archive."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from spine_db.clock import now
from spine_db.tables.base import NEVER_REUSE_IDS, Base, Id


class PullState(StrEnum):
    SEARCHING = "searching"
    FETCHING = "fetching"
    MEASURING = "measuring"
    DONE = "done"
    CANCELLED = "cancelled"


class Pull(Base):
    """A person's request for studies, or the node's own for a patient's earlier ones."""

    __tablename__ = "pulls"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    created_at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    criteria: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    send: Mapped[bool] = mapped_column(default=False)
    per_hour: Mapped[float | None]  # none for priors, which a reader is waiting for
    for_study_id: Mapped[int | None] = mapped_column(  # the study whose priors it fetches
        ForeignKey("studies.id", ondelete="SET NULL"), index=True
    )
    known_prior: Mapped[date | None]  # the date of what that study has been compared with

    state: Mapped[PullState] = mapped_column(default=PullState.SEARCHING)
    searched: Mapped[int] = mapped_column(default=0)  # the criteria's queries that are done
    failures: Mapped[int] = mapped_column(default=0)  # in a row
    unmatched: Mapped[list[int]] = mapped_column(JSON, default=list)  # queries that found nothing
    unanswered: Mapped[list[int]] = mapped_column(JSON, default=list)  # and those that failed
    fetched_at: Mapped[datetime] = mapped_column(default=now)  # when its last study came
    waiting_for: Mapped[str | None]


class FetchState(StrEnum):
    PENDING = "pending"
    FETCHED = "fetched"
    KNOWN = "known"  # the node had it already
    FAILED = "failed"


class Fetch(Base):
    """A study that a pull found."""

    __tablename__ = "fetches"
    __table_args__ = (
        UniqueConstraint("study_uid", "pull_id"),
        Index(None, "pull_id", "state", "attempts", "id"),
    )

    id: Mapped[Id]
    pull_id: Mapped[int] = mapped_column(ForeignKey("pulls.id", ondelete="CASCADE"))
    study_uid: Mapped[str]
    state: Mapped[FetchState] = mapped_column(default=FetchState.PENDING)
    attempts: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime | None]  # from then on, what arrives of it counts as pulled
    error: Mapped[str | None]
