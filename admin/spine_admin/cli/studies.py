"""`spinenode studies`: find a study, and see what became of it."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spine_admin.cli import choosing
from spine_admin.cli.errors import fail
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import Json, print_json, say, table

if TYPE_CHECKING:
    from spine_db.queries.story import Story
    from spine_models.findings import Findings

app = typer.Typer(no_args_is_help=True, help="Find studies, and see what became of them.")

ROWS_IN_A_TABLE = 50
STORIES_SHOWN = 20


@app.command("list")
def list_studies(
    accession: choosing.Accession = None,
    patient: choosing.Patient = None,
    kind: choosing.KindName = None,
    status: choosing.Status = None,
    delivery: Annotated[
        Literal["pending", "failed"] | None, typer.Option(help="Only studies with unsent objects.")
    ] = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, help="At most so many.", show_default="50; all with --json"),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """List studies, the newest first.

    Examples:
      spinenode studies list --status declined --since 2025-01-01
      spinenode studies list --patient 12345 --json
    """
    from pydantic_core import to_jsonable_python

    from spine_admin.exporting import json_array
    from spine_admin.wording import person
    from spine_db.queries import studies

    wanted = choosing.make_filter(
        studies.StudyFilter,
        accession=accession,
        patient=patient,
        kind=kind,
        status=status,
        delivery=delivery,
        since=since,
        until=until,
    )
    limit = limit or (None if as_json else ROWS_IN_A_TABLE)
    with open_node(config, data=data).database.read() as session:
        if kind and not studies.find(session, wanted, limit=1).items:
            choosing.check_kind(kind)
        found = studies.every(session, wanted, batch=min(limit or 1000, 1000) + 1)
        if as_json:
            sys.stdout.writelines(json_array(map(to_jsonable_python, islice(found, limit))))
            return
        rows = [
            (
                *(s.id, s.study_date, s.accession, s.patient_id, person(s.patient_name)),
                *(s.kind, s.images, s.verdict or s.status, s.delivery),
            )
            for s in islice(found, limit)
        ]
        more = next(found, None)
    if not rows:
        say("No study matches." if wanted.model_dump(exclude_none=True) else "No studies yet.")
        return
    table("Id Date Accession Patient Name Kind Images Status Delivery".split(), rows)  # noqa: SIM905
    if more:
        typer.echo("There are more: narrow the search, or raise --limit.", err=True)


@app.command()
def show(
    names: choosing.Studies = None,
    accession: choosing.Accession = None,
    patient: choosing.Patient = None,
    kind: choosing.KindName = None,
    status: choosing.Status = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Show where a study's result is, its values, its timeline and each delivery.

    Examples:
      spinenode studies show --accession A1234567
      spinenode studies show 1.2.840.113619.2.55.3 --json
    """
    from spine_db import timeline
    from spine_db.queries import story, studies

    wanted = choosing.make_filter(
        studies.StudyFilter,
        accession=accession,
        patient=patient,
        kind=kind,
        status=status,
        since=since,
        until=until,
    )
    if bool(names) == bool(wanted.model_dump(exclude_none=True)):
        fail("Name a study, or else give an option such as --accession.", 2)
    node = open_node(config, data=data)
    with node.database.read() as session:
        if names:
            found = choosing.studies_named(node, names)
        else:
            page = studies.find(session, wanted, limit=STORIES_SHOWN)
            if page.after:
                fail(f"Over {STORIES_SHOWN} studies match. Use `spinenode studies list`.", 2)
            found = list(page.items)
        stories = [told for study in found if (told := story.story(session, study.id))]
    if not stories:
        choosing.check_kind(kind)
        fail("No study matches: none has arrived, or it was deleted.")
    with node.database.write() as session:
        for told in stories:
            timeline.audit(session, choosing.actor(), "viewed", told.study.study_uid)
    if as_json:
        print_json(stories)
        return
    for told in stories:
        _tell(told)


def _tell(story: "Story") -> None:
    from spine_admin.wording import person

    study = story.study
    say(f"Study {study.id}: {study.verdict or study.status}", heading=True)
    for sentence in filter(None, [study.reason, *story.whereabouts]):
        say(sentence)
    say()
    patient = person(study.patient_name), study.patient_id, study.sex, str(study.birth_date or "")
    facts = {
        "Patient": " · ".join(filter(None, patient)),
        "Accession": study.accession,
        "Date": study.study_date,
        "Description": study.description,
        "Kind": study.kind,
        "Scanner": study.scanner,
        "Images": f"{study.images}{' (removed for age)' if study.purged_at else ''}",
        "UID": study.study_uid,
    }
    table(None, [(name, fact) for name, fact in facts.items() if fact])
    if story.findings:
        _tell_findings(story.findings)
    say("Timeline", heading=True)
    table(
        None, [(moment.at, f"{'ALERT ' * moment.alert}{moment.text}") for moment in story.timeline]
    )
    deliveries = [
        (run.revision, stored.kind, d.destination, d.state, d.attempts, d.updated_at, d.detail)
        for run in story.runs
        for stored in run.objects
        for d in stored.deliveries
    ]
    if deliveries:
        say("Deliveries", heading=True)
        table(("Revision", "Object", "To", "State", "Tries", "When", "Detail"), deliveries)


def _tell_findings(findings: "Findings") -> None:
    from dicom_node.results.tables import interval_text
    from spine_models.sections import sections
    from spine_models.summary import provenance

    if findings.measurements:
        say("Result", heading=True)
        say(findings.summary)
        say()
        rows = [
            (section.title_of(m), m.text, interval_text(m), "; ".join(m.flags[:1]), m.scale)
            for section in sections(findings)
            for m in section.measurements
        ]
        table(("Measurement", "Value", "90% interval", "Flag", "Scale"), rows)
        for sentence in [*findings.notes, provenance(findings)]:
            say(sentence)
    if findings.selection:
        say("Images chosen and passed over", heading=True)
        for sentence in findings.selection:
            say(sentence)
