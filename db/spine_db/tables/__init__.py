"""Every table. After changing one, add a migration: see docs/architecture.md."""

from spine_db.clock import now
from spine_db.tables.access import AuditEntry, Role, Token, User
from spine_db.tables.base import Base
from spine_db.tables.pulls import Fetch, FetchState, Pull, PullState
from spine_db.tables.runs import Delivery, DeliveryState, MeasurementRow, Output, Run
from spine_db.tables.studies import Carrier, Event, EventKind, Instance, Study, StudyStatus
from spine_db.tables.tallies import Tally
from spine_db.tables.work import Discard, Heartbeat, Job, Priority

__all__ = [
    "AuditEntry",
    "Base",
    "Carrier",
    "Delivery",
    "DeliveryState",
    "Discard",
    "Event",
    "EventKind",
    "Fetch",
    "FetchState",
    "Heartbeat",
    "Instance",
    "Job",
    "MeasurementRow",
    "Output",
    "Priority",
    "Pull",
    "PullState",
    "Role",
    "Run",
    "Study",
    "StudyStatus",
    "Tally",
    "Token",
    "User",
    "now",
]
