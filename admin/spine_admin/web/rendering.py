"""Templates, and what they may call. Every value is escaped, and none is ever marked safe."""

from datetime import datetime
from functools import partial

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from dicom_node.results import tables
from spine_admin import wording
from spine_admin.web import charts
from spine_admin.web.asking import link
from spine_db.queries.health import duration
from spine_db.tables import now
from spine_db.timeline import counted
from spine_models import summary
from spine_models.findings import DISCLAIMER, UNIT_SYMBOLS, Findings, Measurement, format_value
from spine_models.sections import sections
from spine_workers.kinds import KINDS


def value_tables(findings: Findings) -> list[tables.Table]:
    """As the pictures and the PDF arrange them."""
    found = sections(findings)
    if found and all(section.is_cross_section for section in found):
        return [tables.across(found)]
    return list(tables.across_films(found))


def namesake(findings: Findings | None, like: Measurement) -> Measurement | None:
    """The value of the same thing on the same image."""
    values = findings.measurements if findings else ()
    place = like.name, like.level, like.key
    return next(
        (m for m in values if m.name == like.name and (m.name, m.level, m.key) == place), None
    )


def _when(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def _ago(at: datetime) -> str:
    seconds = (now() - at).total_seconds()
    return "just now" if seconds < 10 else f"{duration(seconds)} ago"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_templates.filters |= {
    "ago": _ago,
    "capital": summary.capital,
    "counted": counted,
    "duration": duration,
    "gigabytes": wording.gigabytes,
    "kind": lambda name: KINDS[name].title if name in KINDS else "Other",
    "measured": format_value,
    "n": "{:,}".format,
    "person": wording.person,
    "share": charts.share_text,
    "when": _when,
    "words": lambda name: name.replace("_", " "),
    "zip": zip,
}
_templates.globals |= {
    "DISCLAIMER": DISCLAIMER,
    "KINDS": KINDS,
    "UNIT_SYMBOLS": UNIT_SYMBOLS,
    "charts": charts,
    "namesake": namesake,
    "provenance": summary.provenance,
    "tables": tables,
    "value_tables": value_tables,
}


def fragment(template: str, /, **values: object) -> str:
    return _templates.get_template(template).render(values)


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    page = {
        "path": request.url.path,
        "asked": request.query_params,
        "link": partial(link, request),
        "visitor": getattr(request.state, "visitor", None),
        "zone": now().astimezone().tzname(),
    }
    return HTMLResponse(fragment(template, **page, **values), status)
