"""Whatever happens to a study in whatever order, it ends whole."""

import copy
import tempfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from pydicom import dcmread

from dicom_node.network.outcome import Outcome
from dicom_node.results.reading import read_report
from spine_db import jobs
from spine_db.tables import Instance, Job, MeasurementRow, Run, Study
from spine_workers import actions
from spine_workers.housekeeping import keep_house
from tests.support import stand_in, wire
from tests.support.bench import Bench

FILMS = stand_in.films(3)


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        self.bench = Bench(Path(self.folder.name), self.patch, work={"attempts": 99})
        self.patch.setattr("spine_workers.outputs._ALWAYS", ())  # pictures are slow, and no matter
        self.films, self.messages, self.reviewed = {}, [], None
        self.patient, self.tries_checked = {}, 0
        self.receive(0, repaint=False)
        self.bench.scheduler.tick()

    @rule(number=st.integers(0, 2), repaint=st.booleans())
    def receive(self, number, repaint):
        film = self.films.setdefault(number, copy.deepcopy(FILMS[number]))
        film.update(self.patient)
        self.bench.receive(stand_in.repaint(film) if repaint else film)

    @rule(keyword=st.sampled_from(["PatientID", "PatientName"]), value=st.sampled_from("AB"))
    def correct_the_patient(self, keyword, value):
        self.patient[keyword] = value
        for number in self.films:
            self.receive(number, repaint=False)
        self.schedule(0)

    @rule(seconds=st.sampled_from([0, 6, 30, 400]))
    def schedule(self, seconds):
        self.bench.wait(seconds)
        self.bench.scheduler.replace_lost_messages()
        self.messages += self.bench.due()

    @rule(seconds=st.sampled_from([6, 400]))
    def work(self, seconds):
        self.bench.work(seconds)

    @rule(fate=st.sampled_from(["done", "twice", "lost", "killed"]))
    def message(self, fate):
        if not self.messages:
            self.schedule(6)
        if not self.messages:
            return
        job_id = self.messages[0] if fate == "twice" else self.messages.pop(0)
        if fate == "killed":
            with self.bench.node.database.write() as session:
                jobs.claim(session, job_id, self.bench.queues, 20)
        elif fate != "lost":
            self.bench.performer.perform(job_id)

    @rule()
    def image_comes_while_the_model_runs(self):
        runs = len(self.bench.rows(Run))
        self.receive(0, repaint=True)
        self.bench.model.before = lambda: (self.receive(0, repaint=True), self.schedule(0))
        self.bench.work(6)
        self.bench.model.before = None
        assert len(self.bench.rows(Run)) == runs

    @rule(state=st.sampled_from(["up", "down", "stores and does not answer"]))
    def pacs(self, state):
        pacs = self.bench.pacs

        def silent(dataset):
            pacs.stored[dataset.SOPInstanceUID] = dataset
            return Outcome("retry", "It did not answer.")

        pacs.answer = None if state == "up" else silent
        if state == "down":
            pacs.go_down()

    @rule(action=st.sampled_from(["reprocess", "resend", "review", "keep house"]))
    def person(self, action):
        node, study = self.bench.node, self.bench.study
        with suppress(actions.Refused):
            if action == "reprocess":
                actions.reprocess(node, study.id, actor="test", force=True)
            elif action == "resend":
                actions.resend(node, study.id, actor="test")
            elif action == "review" and study.run_id:
                self.reviewed = self.bench.review()
            else:
                keep_house(node)

    @invariant()
    def unfinished_exactly_while_a_job_says_so(self):
        asked = self.bench.rows(Job, Job.task == jobs.MEASURE)
        assert (self.bench.study.status in ("waiting", "running")) == bool(asked)

    @invariant()
    def the_newest_run_is_current_and_a_review_stands(self):
        study, runs = self.bench.study, self.bench.rows(Run)
        assert study.run_id == (runs[-1].id if runs else None)
        assert {row.run_id for row in self.bench.rows(MeasurementRow)} == {study.run_id} - {None}
        assert self.reviewed in (None, study.run_id)

    @invariant()
    def the_pacs_never_has_two_current_reports(self):
        assert len(self.bench.pacs.current) <= 1

    @invariant()
    def nothing_goes_out_under_an_old_identity(self):
        for _, content in self.bench.pacs.tries[self.tries_checked :]:
            report = dcmread(BytesIO(content))
            assert {keyword: report[keyword].value for keyword in self.patient} == self.patient
        self.tries_checked = len(self.bench.pacs.tries)

    def teardown(self):
        try:
            self.ends_whole()
        finally:
            self.bench.close()
            self.patch.undo()
            self.folder.cleanup()

    def ends_whole(self):
        bench = self.bench
        bench.pacs.answer = None
        if self.reviewed and self.patient:  # which the alert asks for
            bench.review()
        for _ in range(2):
            bench.wait(400)
            bench.scheduler.replace_lost_messages()
            bench.work()
        keep_house(bench.node)
        assert (bench.rows(Job), bench.study.status) == ([], "measured")
        kept = {path.read_bytes() for path in bench.node.store.root.glob("images/*/*")}
        assert kept == {wire.encoded(film) for film in self.films.values()}
        assert len(bench.rows(Instance)) == bench.study.images == len(self.films)
        (report,) = bench.pacs.current
        (measurement,) = bench.findings().measurements
        assert read_report(report).measurements[0].text == measurement.text
        if not self.reviewed:  # it is what the same images give when nothing goes wrong
            for film in self.films.values():
                film.StudyInstanceUID = "1.2.3"
            bench.process(*self.films.values())
            undisturbed = bench.findings(bench.rows(Study)[-1])
            assert measurement.value == pytest.approx(undisturbed.measurements[0].value)


def test_a_study_ends_with_one_current_report_of_its_latest_images():
    run_state_machine_as_test(Life, settings=settings(max_examples=20, stateful_step_count=25))
