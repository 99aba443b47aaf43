"""What the addresses of lists may ask, in pages and in the API alike."""

from urllib.parse import urlencode

from fastapi import Request
from pydantic import Field

from spine_admin.exporting import Format
from spine_db.queries import measurements, studies
from spine_db.queries.measurements import MeasurementFilter
from spine_db.queries.studies import StudyFilter

LONGEST_PAGE = 1000
_AFTER = "Where the page before ended. Follow `next`, which sets it."


class StudiesQuery(StudyFilter):
    limit: int = Field(50, ge=1, le=LONGEST_PAGE)
    after: str | None = Field(None, pattern=studies.CURSOR, description=_AFTER)


class MeasurementsQuery(MeasurementFilter):
    limit: int = Field(100, ge=1, le=LONGEST_PAGE)
    after: str | None = Field(None, pattern=measurements.CURSOR, description=_AFTER)


class ExportQuery(MeasurementFilter):
    format: Format = "csv"
    deidentify: bool = Field(
        False, description="Leave out names, ids, UIDs, accession numbers and dates."
    )
    bom: bool = Field(False, description="Start a CSV with the mark by which Excel knows UTF-8.")


def link(request: Request, path: str | None = None, /, **changes: object) -> str:
    """This request's address with some fields changed. None removes one."""
    fields = {**request.query_params, **changes}
    query = urlencode({name: value for name, value in fields.items() if value not in (None, "")})
    return f"{path or request.url.path}?{query}".removesuffix("?")
