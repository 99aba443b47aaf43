import pytest

from spine_db.tables import MeasurementRow, Output, Run, Study
from spine_workers import actions
from spine_workers.housekeeping import keep_house
from tests.support import stand_in

DAY = 86_400


def images_after(bench, days):
    bench.wait(days * DAY)
    while keep_house(bench.node):
        pass
    return len(list(bench.node.store.root.glob("images/*/*")))


def test_old_images_go_and_results_stay(any_bench):
    any_bench.process(*stand_in.films(2), *stand_in.films(blank=True, BodyPartExamined="CHEST"))
    assert [images_after(any_bench, days) for days in (1, 2, 26, 2)] == [3, 2, 2, 0]
    spine = any_bench.rows(Study)[0]
    assert (spine.status, spine.images, len(any_bench.rows(MeasurementRow))) == ("measured", 2, 1)
    files = [any_bench.node.store.path(output.file) for output in any_bench.rows(Output)]
    assert [file.exists() for file in files] == [True, True]
    assert actions.resend(any_bench.node, spine.id, actor="test") == 1


@pytest.mark.parametrize("state", ["unmeasured", "unsent", "failed", "reviewed"])
def test_unfinished_and_reviewed_studies_keep_their_images(bench, state):
    if state == "unsent":
        bench.pacs.go_down()
    if state == "failed":
        bench.model.before = lambda: 1 / 0
    bench.receive(*stand_in.films())
    bench.scheduler.tick()
    for _ in range(0 if state == "unmeasured" else 7):
        bench.work(300)
    if state == "reviewed":
        bench.review()
        bench.work()
    assert images_after(bench, 100) == 1


def test_a_part_of_a_purged_study_replaces_its_result_only_by_force(bench):
    first, second = stand_in.films(2)
    bench.process(first, second)
    images_after(bench, 31)
    with pytest.raises(actions.Refused, match="purged"):
        actions.reprocess(bench.node, bench.study.id, actor="test", force=True)
    bench.process(second)
    assert (bench.study.status, len(bench.rows(Run))) == ("measured", 1)
    assert "purged" in bench.alerts[0]
    actions.reprocess(bench.node, bench.study.id, actor="test", force=True)
    bench.work()
    assert (len(bench.rows(Run)), bench.study.images, bench.study.purged_at) == (2, 1, None)
    assert images_after(bench, 31) == 0


def test_objects_of_a_run_that_never_committed_are_removed(bench):
    first, second = stand_in.films(2)
    bench.receive_during_next_run(second)
    bench.process(first)
    bench.work(5)
    root = bench.node.store.root
    assert len(list(root.glob("results/*/*"))) == 2
    images_after(bench, 2)
    assert set(root.glob("results/*/*/*")) == {root / row.file for row in bench.rows(Output)}
