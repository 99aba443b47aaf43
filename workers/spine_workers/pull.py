"""The task that advances a pull by one step: some queries, one study, or a look at the workers."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta

from dicom_node.network.errors import Unreachable
from dicom_node.network.query import Answer, Query, searching
from dicom_node.network.retrieval import Incomplete, retrieve
from dicom_node.network.settings import Archive
from spine_db import jobs, pulls
from spine_db.jobs import Claim
from spine_db.tables import Fetch, FetchState, Pull, PullState, Study, now
from spine_workers.intake import DiskIntake
from spine_workers.node import Node
from spine_workers.pull_criteria import Criteria, Priors

logger = logging.getLogger(__name__)

TRIES = 3  # at one query or one study
SEARCH_SECONDS, SEARCH_QUERIES = 5, 200  # in one step
MOST_UNMEASURED = 20
DISK_MARGIN = 3  # times the receiver's watermark, so that a pull never shuts out live studies
LOOK_AGAIN_SECONDS = 1


@dataclass(frozen=True)
class _Pause:
    seconds: float = 0
    reason: str | None = None


def advance_pull(node: Node, claim: Claim) -> None:
    with node.database.read() as session:
        pull = session.get_one(Pull, claim.subject)
        study = session.get(Study, pull.for_study_id) if pull.for_study_id else None
    try:
        pause = _step(node, claim, pull, study)
    except Unreachable as error:
        logger.warning("Pull %s is held up. %s", pull.id, error)
        pause = _Pause(node.settings.work.back_off(claim.attempts), str(error))
        unreachable = True
    else:
        unreachable = False
    with node.database.write() as session:
        pull = session.get_one(Pull, claim.subject)
        due_at = now() + timedelta(seconds=pause.seconds)
        if pull.state not in pulls.ACTIVE:
            jobs.finish(session, claim)
        elif jobs.release(session, claim, due_at=due_at, fresh=not unreachable):
            pull.waiting_for = pause.reason


def _step(node: Node, claim: Claim, pull: Pull, study: Study | None) -> _Pause:
    if pull.state is PullState.MEASURING:
        return _await_results(node, claim, pull)
    if pull.state not in pulls.ACTIVE:
        return _Pause()
    if (archive := node.settings.archive) is None:
        raise Unreachable("The worker that pulls has no archive in its settings.")
    if pull.state is PullState.FETCHING:
        return _fetch(node, claim, pull, archive)
    priors = Priors(study) if study else None  # none if the study has been deleted
    wanted = Criteria.model_validate(pull.criteria) if pull.criteria else priors
    return _search(node, claim, pull, archive, wanted)


def _search(
    node: Node, claim: Claim, pull: Pull, archive: Archive, wanted: Criteria | Priors | None
) -> _Pause:
    queries = wanted.queries() if wanted else []
    answers = _ask(node, archive, queries[pull.searched :][:SEARCH_QUERIES])
    with node.database.write() as session:
        pull = session.get_one(Pull, pull.id)
        if not jobs.still_wanted(session, claim) or pull.state is not PullState.SEARCHING:
            return _Pause()
        for answer in answers:
            kept = wanted.keep(answer.matches) if wanted else []
            pulls.add_found(session, pull, (match.study_uid for match in kept))
            if not answer.complete and pull.failures + 1 < TRIES:
                pull.failures += 1
                return _Pause(node.settings.work.back_off(pull.failures), "A search failed.")
            if not answer.complete:
                pull.unanswered = [*pull.unanswered, pull.searched]
            elif not kept and not queries[pull.searched].modality:  # an empty day is no news
                pull.unmatched = [*pull.unmatched, pull.searched]
            pull.searched, pull.failures = pull.searched + 1, 0
        if pull.searched >= len(queries):
            pull.state = PullState.FETCHING
    return _Pause()


def _ask(node: Node, archive: Archive, queries: list[Query]) -> list[Answer]:
    """The answers to as many as there is time for, up to the first that is incomplete."""
    answers: list[Answer] = []
    if queries:
        deadline = time.monotonic() + SEARCH_SECONDS
        with searching(archive, node.settings.ae_title) as search:
            for query in queries:
                answers.append(search(query))
                if not answers[-1].complete or time.monotonic() > deadline:
                    break
    return answers


def _fetch(node: Node, claim: Claim, pull: Pull, archive: Archive) -> _Pause:
    settings = node.settings
    with node.database.write() as session:
        pull = session.get_one(Pull, pull.id)
        if not jobs.still_wanted(session, claim) or pull.state is not PullState.FETCHING:
            return _Pause()
        if (fetch := pulls.next_fetch(session, pull, TRIES)) is None:
            pull.state = PullState.MEASURING
        if fetch is None or fetch.state is not FetchState.PENDING:
            return _Pause()
        if node.store.free_bytes() < DISK_MARGIN * settings.storage.min_free_gigabytes * 1e9:
            return _Pause(settings.work.lease_seconds, "The disk is too full to pull more.")
        if pull.per_hour and pulls.unmeasured(session) >= MOST_UNMEASURED:
            return _Pause(LOOK_AGAIN_SECONDS, "The workers are measuring what has come.")
        started_before = fetch.started_at
        pulls.begin_fetch(fetch)

    started, error = time.monotonic(), None
    try:
        retrieve(
            archive, fetch.study_uid, settings.listener, DiskIntake(node.store, settings.storage)
        )
    except Incomplete as incomplete:
        error = str(incomplete)
    except Unreachable:
        with node.database.write() as session:
            pulls.undo_fetch(session.get_one(Fetch, fetch.id), started_before)
        raise
    with node.database.write() as session:
        pull, fetch = session.get_one(Pull, pull.id), session.get_one(Fetch, fetch.id)
        pulls.end_fetch(session, pull, fetch, error)
    spacing = 3600 / pull.per_hour - (time.monotonic() - started) if pull.per_hour else 0
    if error and fetch.attempts < TRIES:
        return _Pause(max(spacing, settings.work.back_off(fetch.attempts)), error)
    return _Pause(spacing)


def _await_results(node: Node, claim: Claim, pull: Pull) -> _Pause:
    # The files first: one that has left `incoming` has its job in the database.
    if not any(arrival.at <= pull.fetched_at for arrival in node.store.arrivals()):
        with node.database.write() as session:
            pull = session.get_one(Pull, pull.id)
            ours = jobs.still_wanted(session, claim) and pull.state is PullState.MEASURING
            if ours and not pulls.unmeasured(session, pull):
                pull.state, pull.waiting_for = PullState.DONE, None
                pulls.compare_anew(session, pull)
    return _Pause(LOOK_AGAIN_SECONDS)
