"""Brings a database up to the current schema. Every service does so as it starts; one at a time gets to."""

import fcntl
import secrets
from pathlib import Path

from sqlalchemy import Connection, Engine, insert, inspect, text
from sqlalchemy.exc import DatabaseError

from keirin.errors import InputError
from keirin.store.tables import IdentityRow, Row

# The newest revision. Knowing it here spares a database that is new or up to date the import of Alembic.
HEAD = "0007"

_ADVISORY_LOCK = 0x6B656972696E


def migrate(engine: Engine, *, lock_folder: Path) -> None:
    try:
        if engine.dialect.name == "sqlite":
            # Switching to WAL ignores the busy timeout, and fails if another process does it too.
            with (lock_folder / "migration.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                raw = engine.raw_connection()
                try:
                    raw.cursor().execute("PRAGMA journal_mode=WAL")
                finally:
                    raw.close()
        with engine.begin() as connection:
            if engine.dialect.name == "postgresql":
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
            _upgrade(connection)
    except (DatabaseError, engine.dialect.loaded_dbapi.Error) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise InputError(f"Cannot open the database {engine.url}: {cause}") from None
    except OSError as error:
        raise InputError(f"Cannot open the database {engine.url}: {error.strerror}.") from None


def _upgrade(connection: Connection) -> None:
    if not inspect(connection).has_table("alembic_version"):
        _create(connection)
    revision = connection.execute(text("SELECT version_num FROM alembic_version")).scalar() or ""
    if revision > HEAD:
        raise InputError(f"The database is at revision {revision}, from a newer Keirin. Upgrade to open it.")
    if revision != HEAD:
        run_migrations(connection)


def _create(connection: Connection) -> None:
    """What the migrations would make, as a test checks. Every `fit` starts with this."""
    Row.metadata.create_all(connection, checkfirst=False)
    connection.execute(insert(IdentityRow).values(id=secrets.token_hex(6)))
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:head)"), {"head": HEAD})


def run_migrations(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "keirin.store:migrations")
    command.upgrade(config, "head")
