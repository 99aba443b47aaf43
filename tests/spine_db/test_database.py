from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, select, text
from sqlalchemy.exc import IntegrityError

from spine_db.database import MIGRATIONS, REVISION, Database, DatabaseUnusable
from spine_db.tables import Base, Event, Study
from spine_workers.app import Publisher
from spine_workers.node import Node
from spine_workers.settings import Settings
from tests.support.environment import free_port


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == REVISION


def test_processes_may_start_at_one_moment_on_an_empty_database(database_url):
    with ThreadPoolExecutor(4) as starts:
        for database in starts.map(Database.open, [database_url] * 4):
            database.close()


def test_a_migration_that_fails_changes_nothing(database_url):
    with closing(Database(database_url)) as database:
        with database.write() as session:
            session.execute(text("CREATE TABLE studies (in_the_way INTEGER)"))
        with pytest.raises(DatabaseUnusable, match="already exists"):
            Database.open(database_url)
        assert inspect(database.engine).get_table_names() == ["studies"]


def test_a_later_versions_database_is_refused(database, database_url):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(DatabaseUnusable, match="later version"):
        Database.open(database_url)


def test_writers_take_turns(database):
    def count_up(_):
        with database.write() as session:
            session.get_one(Study, 1).images += 1

    with database.write() as session:
        session.add(Study(study_uid="1", patient_key=""))
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(count_up, range(40)))
    with database.read() as session:
        assert session.scalar(select(Study.images)) == 40


def test_an_error_does_not_quote_what_was_written(database):
    with pytest.raises(IntegrityError) as error, database.write() as session:
        session.add(Event(study_id=404, kind="run", text="Secret^Phantom"))
    assert "Secret" not in str(error.value)


def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(DatabaseUnusable, match="Cannot use the database") as error:
        Database.open(f"postgresql://test:hunter2@127.0.0.1:{free_port()}/test")
    assert "hunter2" not in str(error.value)


def test_the_data_folder_may_have_any_name(tmp_path):
    node = Node.open(Settings(data=tmp_path / "a b?c#d%41+e@f"))
    with closing(node.database), closing(Publisher(node.settings)) as publisher:
        assert publisher.depth("deliver") == 0
    assert {path.parent for path in tmp_path.rglob("*.sqlite")} == {node.settings.data}
