"""Connections and transactions, for SQLite and PostgreSQL."""

import time
from functools import cached_property
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from keirin.errors import InputError
from keirin.settings import Settings


class Transaction(Session):
    """A session that also gathers what must happen once it has committed."""

    def __init__(self, engine: Engine, **options: Any) -> None:
        super().__init__(engine, **options)
        self.outbox: list[tuple[str, str]] = []
        self.released: set[str] = set()

    @cached_property
    def now(self) -> float:
        """Seconds since 1970 by the database's clock, the only one that all machines share."""
        if self.get_bind().dialect.name == "sqlite":
            return time.time()
        # Past the session, which would first flush a row that the caller is halfway through changing.
        return float(self.connection().execute(text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one())

    def send(self, task: str, subject_id: str) -> None:
        self.outbox.append((task, subject_id))

    def release(self, *keys: str | None) -> None:
        """Have these blobs deleted, unless some row still refers to them."""
        self.released.update(key for key in keys if key)


def connect(settings: Settings) -> Engine:
    url = _url(settings)
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1)
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return engine
    try:
        return create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 5})
    except ImportError:
        raise InputError("PostgreSQL needs its driver: install Keirin with the `postgres` extra.") from None


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.folder() / "keirin.db"))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "postgresql+psycopg" or (url.drivername == "sqlite" and url.database):
        return url
    raise InputError("KEIRIN_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")


def _configure_sqlite(connection: Any, _: Any) -> None:
    # Left to itself, the driver runs a SELECT outside the transaction, and updates based on it get lost.
    connection.isolation_level = None
    # A commit is followed by deleting the checkpoint that it replaced, so it must outlast a power cut.
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: Connection) -> None:
    # A read that turns into a write fails at once, whatever the timeout; so writers take the lock first.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
