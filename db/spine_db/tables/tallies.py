"""Running totals, so that years of runs are summed up without reading them."""

from datetime import date

from sqlalchemy.orm import Mapped, mapped_column

from spine_db.tables.base import Base


class Tally(Base):
    """How often one thing happened to one model's results from one scanner in one month."""

    __tablename__ = "tallies"

    month: Mapped[date] = mapped_column(primary_key=True)  # its first day, in UTC
    kind: Mapped[str] = mapped_column(primary_key=True)
    model_version: Mapped[str] = mapped_column(primary_key=True)
    scanner: Mapped[str] = mapped_column(primary_key=True)
    what: Mapped[str] = mapped_column(primary_key=True)  # a status, a verdict or a measurement
    unit: Mapped[str] = mapped_column(primary_key=True)  # empty unless it is a measurement
    count: Mapped[int]
    total: Mapped[float]  # of a measurement's absolute differences between reader and model
