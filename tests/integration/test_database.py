import psycopg
import pytest
from psycopg.types.json import Json
from sqlalchemy.exc import DBAPIError

from keirin.settings import Settings
from keirin.store import database


def test_a_process_that_freezes_between_the_rows_of_one_write_loses_its_locks(postgres, home, monkeypatch):
    monkeypatch.setattr(database, "_SHORTEST_IDLE_SECONDS", 0)
    url, locks_taken = postgres.new_database(), []
    engine = database.connect(Settings(home=home, database_url=url, lease_seconds=1))
    with psycopg.connect(url, autocommit=True, options="-c lock_timeout=20s") as other:
        other.execute("CREATE TABLE notes (note json)")

        def freeze(_):
            with other.transaction():
                locks_taken.append(other.execute("LOCK TABLE notes"))
            return "3"

        rows = [(Json(1),), (Json(2),), (Json(3, dumps=freeze),)]
        with pytest.raises(DBAPIError) as ending, engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO notes VALUES (%s)", rows)
        assert locks_taken and database.is_unavailable(ending.value)
        assert other.execute("SELECT * FROM notes").fetchall() == []
    engine.dispose()
