"""`spinenode reprocess`, `resend` and `delete`."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from spine_admin.cli import choosing
from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import Json, print_json, progress, say, table

if TYPE_CHECKING:
    from spine_workers.node import Node

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do nothing.")]
_LINES_SHOWN = 20


@dataclass(frozen=True)
class _Outcome:
    id: int
    study_uid: str
    done: bool
    reason: str | None


def reprocess(
    names: choosing.Studies = None,
    failed: Annotated[bool, typer.Option("--failed", help="Studies that failed.")] = False,
    older_model: Annotated[
        bool, typer.Option("--older-model", help="Results of any model but the current one.")
    ] = False,
    kind: choosing.KindName = None,
    since: choosing.Since = None,
    until: choosing.Until = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if the model and settings are the same.")
    ] = False,
    send: Annotated[
        bool, typer.Option("--send", help="Send the results of filtered and pulled studies too.")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Measure studies again, if they failed or the model or the settings have changed.

    A reader's result is never replaced. Studies chosen by a filter wait behind live ones, and
    their new results go to the PACS only with --send.

    Examples:
      spinenode reprocess 1.2.840.113619.2.55.3 --force
      spinenode reprocess --older-model --since 2025-01-01 --dry-run
      spinenode reprocess --failed --send
    """
    from spine_admin.overview import current_models
    from spine_db.queries import studies
    from spine_models.folder import ModelError
    from spine_workers import actions

    wanted = choosing.make_filter(
        studies.StudyFilter,
        kind=kind,
        since=since,
        until=until,
        status="failed" if failed else None,
    )
    bulk = older_model or bool(wanted.model_dump(exclude_none=True))
    if bulk == bool(names):
        fail("Name the studies, or else give a filter such as --failed or --older-model.", 2)
    choosing.check_kind(kind)
    node = open_node(config, data=data)
    with plainly(ModelError):
        if names:
            ids = [study.id for study in choosing.studies_named(node, names)]
        else:
            with node.database.read() as session:
                current = current_models(node) if older_model else None
                ids = studies.ids_matching(session, wanted, not_by=current)
        options = {"force": force, "send": send, "bulk": bulk, "dry_run": dry_run}
        act = partial(actions.reprocess, node, actor=choosing.actor(), **options)
        outcomes = _apply(node, ids, act, "Queueing")
    _report(outcomes, "Would reprocess" if dry_run else "Queued", as_json)
    if bulk and not (send or as_json) and any(outcome.done for outcome in outcomes):
        say("Without --send, the new results stay on this node.")
    if force and not bulk:
        _exit_unless_all_done(outcomes)


def resend(
    names: choosing.Studies = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Wherever a delivery has failed.")
    ] = False,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Only this destination.")] = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Send studies' current results again, as the same objects with the same UIDs.

    Examples:
      spinenode resend 1.2.840.113619.2.55.3
      spinenode resend --failed --to PACS@10.0.0.5:104
    """
    from spine_db.queries import studies
    from spine_workers import actions

    if failed == bool(names):
        fail("Name the studies, or else give --failed.", 2)
    node = open_node(config, data=data)
    if names:
        ids = [study.id for study in choosing.studies_named(node, names)]
    else:
        with node.database.read() as session:
            ids = studies.ids_matching(session, studies.StudyFilter(delivery="failed"))
    act = partial(actions.resend, node, actor=choosing.actor(), destination=to, failed=failed)
    outcomes = _apply(node, ids, act, "Queueing")
    _report(outcomes, "Queued for sending", as_json)
    _exit_unless_all_done(outcomes)


def delete(
    names: choosing.Studies = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Delete studies' images, results and reviews from this node. The PACS keeps its copies.

    Example:
      spinenode delete 1.2.840.113619.2.55.3 --yes
    """
    from spine_admin.wording import person
    from spine_workers import actions

    if not names:
        fail("Name the studies to delete.", 2)
    node = open_node(config, data=data)
    found = choosing.studies_named(node, names)
    if not yes:
        if as_json or not sys.stdin.isatty():
            fail("Deleting cannot be undone, so it needs --yes where nobody can be asked.", 2)
        rows = [(s.id, s.accession, person(s.patient_name), s.verdict or s.status) for s in found]
        table(("Id", "Accession", "Name", "Status"), rows)
        typer.confirm("Delete for good?", abort=True)
    act = partial(actions.delete, node, actor=choosing.actor())
    outcomes = _apply(node, [study.id for study in found], act, "Deleting")
    _report(outcomes, "Deleted", as_json)
    _exit_unless_all_done(outcomes)


def _apply(
    node: "Node", ids: Sequence[int], act: Callable[[int], object], doing: str
) -> list[_Outcome]:
    from spine_db.queries import studies
    from spine_workers.actions import Refused

    with node.database.read() as session:
        batches = (ids[start : start + 1000] for start in range(0, len(ids), 1000))
        uids = {s.id: s.study_uid for batch in batches for s in studies.summaries(session, batch)}
    outcomes = []
    for study_id, uid in progress(uids.items(), len(uids), doing):
        try:
            act(study_id)
        except Refused as refusal:
            outcomes.append(_Outcome(study_id, uid, False, str(refusal)))
        else:
            outcomes.append(_Outcome(study_id, uid, True, None))
    return outcomes


def _report(outcomes: list[_Outcome], done: str, as_json: bool) -> None:
    if as_json:
        print_json(outcomes)
    elif not outcomes:
        say("No study matches.")
    elif len(outcomes) <= _LINES_SHOWN:
        for outcome in outcomes:
            study = outcome.study_uid or f"study {outcome.id}"
            say(f"{done}: {study}" if outcome.done else f"Skipped {study}: {outcome.reason}")
    else:
        for reason, count in Counter(outcome.reason for outcome in outcomes).most_common():
            say(f"Skipped {count:,}: {reason}" if reason else f"{done}: {count:,}")


def _exit_unless_all_done(outcomes: list[_Outcome]) -> None:
    if not all(outcome.done for outcome in outcomes):
        raise typer.Exit(1)
