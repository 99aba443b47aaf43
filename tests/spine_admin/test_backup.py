import pytest
from typer.testing import CliRunner

from spine_admin.cli.main import app
from spine_db import backup, discards
from spine_db.tables import Base, Study
from spine_workers import actions
from spine_workers.heartbeat import Pulse
from tests.support import stand_in


def command(name, folder, data, database_url=None):
    environment = {"SPINENODE_DATA": str(data), "SPINENODE_DATABASE_URL": database_url}
    return CliRunner().invoke(app, [name, str(folder)], env=environment)


def back_up(bench, folder):
    result = command("backup", folder, bench.node.settings.data, bench.node.settings.database_url)
    assert result.exit_code == 0, result.output


def contents(bench):
    tables = [
        table for name, table in Base.metadata.tables.items() if name not in ("heartbeats", "audit")
    ]
    with bench.node.database.read() as session:
        return {t.name: session.execute(t.select().order_by(*t.primary_key)).all() for t in tables}


@pytest.mark.parametrize("move", ["sqlite to postgresql", "postgresql to sqlite"])
def test_a_restored_node_has_every_row_and_finishes_its_work(bench, tmp_path, postgresql_url, move):
    old_url, new_url = (
        (None, postgresql_url) if move.startswith("sqlite") else (postgresql_url, None)
    )
    bench.restart(database_url=old_url)
    bench.process(*stand_in.films())
    bench.review()
    bench.work()
    bench.pacs.go_down()
    bench.process(*stand_in.films())  # measured, and not sent
    bench.receive(*stand_in.films())  # acknowledged, and not indexed
    (history := bench.node.settings.models / "lumbar" / "history").parent.mkdir(parents=True)
    history.write_text("shipped\n")
    before = contents(bench)
    back_up(bench, tmp_path / "backup")

    result = command("restore", tmp_path / "backup", tmp_path / "new", new_url)
    assert result.exit_code == 0, result.output
    bench.restart(data=tmp_path / "new", database_url=new_url)
    assert contents(bench) == before
    assert (tmp_path / "new/models/lumbar/history").read_text() == "shipped\n"
    bench.pacs.answer = None
    bench.work(300)
    assert [study.status for study in bench.rows(Study)] == ["measured"] * 3
    assert len(bench.pacs.current) == 3


def test_a_later_backup_adds_what_is_new_and_drops_what_was_deleted(bench, tmp_path):
    def files():
        return {path: path.stat().st_ino for path in (tmp_path / "backup").glob("images/*/*")}

    bench.process(*stand_in.films(), *stand_in.films())
    back_up(bench, tmp_path / "backup")
    before = files()
    actions.delete(bench.node, 1, actor="test")
    bench.process(*stand_in.films())
    back_up(bench, tmp_path / "backup")
    assert (len(files()), len(files().items() & before.items())) == (2, 1)


def test_a_study_deleted_during_a_backup_is_whole_in_it(bench, tmp_path):
    def delete_first(files):
        actions.delete(bench.node, 1, actor="test")
        return files

    bench.process(*stand_in.films())
    node = bench.node
    Pulse(database=node.database, lease_seconds=20, role=discards.BACKUP).beat()
    assert backup.back_up(node.database, node.store, tmp_path / "backup", delete_first) == 3
    bench.wait(21)
    discards.sweep(node.database, node.store)
    assert not list(node.store.root.rglob("*.dcm"))


def test_nothing_is_written_over_what_is_not_ours(bench, tmp_path):
    bench.process(*stand_in.films())
    data = bench.node.settings.data
    back_up(bench, tmp_path / "backup")
    for name, folder, sentence in [
        ("backup", tmp_path, "neither empty nor a backup"),
        ("backup", data / "inside", "outside the data folder"),
        ("restore", tmp_path, "no finished backup"),
        ("restore", tmp_path / "backup", "not empty"),
    ]:
        result = command(name, folder, data)
        assert (result.exit_code, sentence in result.output) == (1, True)


def test_a_file_that_the_node_has_lost_is_reported(bench, tmp_path):
    bench.process(*stand_in.films())
    bench.node.store.remove("images")
    result = command("backup", tmp_path / "backup", bench.node.settings.data)
    assert (result.exit_code, "lacks 1 of its files" in result.output) == (1, True)


def test_a_node_that_has_lost_its_disk_does_not_replace_its_backup(bench, tmp_path):
    bench.process(*stand_in.films())
    back_up(bench, folder := tmp_path / "backup")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    (tmp_path / "new").mkdir()
    assert "There is no node" in command("backup", folder, tmp_path / "new").output
    bench.restart(data=tmp_path / "new")
    bench.process(*stand_in.films(2))
    result = command("backup", folder, tmp_path / "new")
    assert (result.exit_code, "Restore from it" in result.output) == (1, True)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_a_restored_node_goes_on_with_its_backup(bench, tmp_path, postgresql_url):
    bench.process(*stand_in.films())
    back_up(bench, tmp_path / "backup")
    command("restore", tmp_path / "backup", tmp_path / "new", postgresql_url)
    bench.restart(data=tmp_path / "new", database_url=postgresql_url)
    bench.process(*stand_in.films())
    back_up(bench, tmp_path / "backup")
    assert len(list(tmp_path.glob("backup/images/*/*"))) == 2
