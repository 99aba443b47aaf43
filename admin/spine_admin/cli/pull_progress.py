"""Shows how far pulls are."""

import time
from collections import Counter
from dataclasses import dataclass

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from sqlalchemy.orm import Session

from dicom_node.network.query import Query, searching
from dicom_node.network.settings import Archive
from spine_admin.cli import terminal
from spine_db import jobs, pulls
from spine_db.queries import health
from spine_db.tables import FetchState, Pull, PullState
from spine_workers.node import Node
from spine_workers.pull_criteria import Criteria

REFRESH_SECONDS = 0.5
INTERRUPTED = 130


@dataclass(frozen=True)
class _Standing:
    state: PullState
    done: int
    total: int
    waiting_for: str | None


def follow(node: Node, number: int) -> int:
    """Watch until the pull ends. The exit status is 0 if all that the archive has of it came."""
    with node.database.read() as session:
        queries = Criteria.model_validate(session.get_one(Pull, number).criteria).queries()
    try:
        _watch(node, number, len(queries))
    except KeyboardInterrupt:
        typer.echo(f"The node goes on. To stop it: spinenode pulls cancel {number}", err=True)
        return INTERRUPTED
    with node.database.read() as session:
        pull = session.get_one(Pull, number)
        failed = pulls.failed(session, pull)
        for query in pull.unmatched:
            terminal.say(f"No study found for {_name(queries[query])}.")
        for query in pull.unanswered:
            terminal.say(f"The archive gave no full answer for {_name(queries[query])}.")
        for fetch in failed:
            terminal.say(f"Study {fetch.study_uid}: {fetch.error}")
        terminal.say(f"Pull {number} is {pull.state}: {_counts(pulls.tally(session, pull))}.")
    if failed or pull.unanswered:
        terminal.say(f"To try those again: spinenode pulls resume {number}")
    return int(bool(failed or pull.unanswered or pull.state is PullState.CANCELLED))


def _watch(node: Node, number: int, queries: int) -> None:
    """A bar on a terminal. Elsewhere, a line whenever the stage, the tenth or a hold-up changes."""
    console = Console(stderr=True)
    columns = (
        *(TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()),
        *(TimeRemainingColumn(), TextColumn("{task.fields[note]}", markup=False)),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, stage, told = bar.add_task("", note=""), None, None
        while True:
            with node.database.read() as session:
                at = _standing(session, session.get_one(Pull, number), queries)
            if at.state not in pulls.ACTIVE:
                return
            note, name = at.waiting_for or "", at.state.capitalize()
            if at.state is not stage:
                stage = at.state
                bar.reset(task, description=name, completed=at.done, total=at.total, note=note)
            bar.update(task, completed=at.done, total=at.total, note=note)
            news = at.state, 10 * at.done // max(at.total, 1), note
            if news != told and not console.is_terminal:
                told = news
                typer.echo(f"{name}: {at.done:,} of {at.total:,}. {note}".rstrip(), err=True)
            time.sleep(REFRESH_SECONDS)


def _standing(session: Session, pull: Pull, queries: int) -> _Standing:
    waiting_for = pull.waiting_for
    if not any(jobs.PULL in process.queues for process in health.processes(session)):
        waiting_for = "Waiting for `spinenode serve`, or a worker on the pull queue."
    if pull.state is PullState.SEARCHING:
        return _Standing(pull.state, pull.searched, queries, waiting_for)
    tally = pulls.tally(session, pull)
    left = tally[FetchState.PENDING] or pulls.unmeasured(session, pull)
    return _Standing(pull.state, max(tally.total() - left, 0), tally.total(), waiting_for)


def show_recent(node: Node, count: int) -> None:
    with node.database.read() as session:
        rows = [
            (
                *(pull.id, pull.created_at, pull.state, Criteria.model_validate(pull.criteria)),
                *(_counts(pulls.tally(session, pull)), "yes" if pull.send else "no"),
                pull.waiting_for,
            )
            for pull in pulls.recent(session, count)
        ]
    if rows:
        terminal.table(("Pull", "Started", "State", "For", "Studies", "Sends", "Held up"), rows)
    else:
        terminal.say("Nothing has been pulled.")


def count(node: Node, archive: Archive, criteria: Criteria) -> None:
    """Ask the archive now, and change nothing."""
    queries, found = criteria.queries(), set()
    with searching(archive, node.settings.ae_title) as search:
        for query in terminal.progress(queries, len(queries), "Searching"):
            answer = search(query)
            found |= {match.study_uid for match in criteria.keep(answer.matches)}
            if not answer.complete:
                terminal.say(f"The archive gave no full answer for {_name(query)}.")
    with node.database.read() as session:
        here = sum(pulls.is_here(session, uid) for uid in found)
    terminal.say(f"Studies found: {len(found):,}. Already here: {here:,}.")


def _counts(tally: Counter[FetchState]) -> str:
    names = {FetchState.PENDING: "to fetch", FetchState.KNOWN: "already here"}
    parts = [f"{tally[state]:,} {names.get(state, state)}" for state in FetchState if tally[state]]
    return ", ".join(parts) or "none found"


def _name(query: Query) -> str:
    if query.accession:
        return f"accession number {query.accession}"
    return (
        f"patient {query.patient_id}" if query.patient_id else f"{query.modality} on {query.first}"
    )
