"""Who may use the dashboard and the API, and who did what."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from spine_db.clock import now
from spine_db.tables.base import NEVER_REUSE_IDS, Base, Id


class Role(StrEnum):
    VIEWER = "viewer"
    READER = "reader"
    ADMIN = "admin"


class User(Base):
    __tablename__ = "users"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    password_hash: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Token(Base):
    """An API token or a browser's login. Only its digest is kept."""

    __tablename__ = "tokens"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    name: Mapped[str | None]  # none for a login
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]

    user: Mapped[User] = relationship()


class AuditEntry(Base):
    """A line of the audit trail, which outlives the study that it is about."""

    __tablename__ = "audit"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Id]
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    actor: Mapped[str]
    action: Mapped[str]
    study_uid: Mapped[str | None] = mapped_column(index=True)
    detail: Mapped[str] = mapped_column(default="")
