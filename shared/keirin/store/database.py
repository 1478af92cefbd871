"""Connections and transactions, for SQLite and PostgreSQL."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from keirin.errors import InputError
from keirin.settings import Settings

# A server that has gone without a word, as in a failover, is noticed within about half a minute.
_LIBPQ_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_SHORTEST_IDLE_SECONDS = 5


class Transaction(Session):
    """A session that also gathers what must happen once it has committed."""

    def __init__(self, engine: Engine, **options: Any) -> None:
        super().__init__(engine, **options)
        self.outbox: list[tuple[str, str, str | None, str | None]] = []
        self.released: set[str] = set()
        self._kept_alive_at = time.monotonic()

    @cached_property
    def now(self) -> float:
        """Seconds since 1970 by the database's clock, the only one that all machines share."""
        if self.get_bind().dialect.name == "sqlite":
            return time.time()
        # Past the session, which would first flush a row that the caller is halfway through changing.
        return float(self.connection().execute(text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one())

    def keep_alive(self) -> None:
        """Call this often in a long computation, since PostgreSQL ends a transaction that seems frozen."""
        if time.monotonic() - self._kept_alive_at > _SHORTEST_IDLE_SECONDS / 5:
            self.connection().execute(text("SELECT 1"))
            self._kept_alive_at = time.monotonic()

    def send(self, task: str, subject_id: str, caption: str | None = None, queue: str | None = None) -> None:
        self.outbox.append((task, subject_id, caption, queue))

    def release(self, *keys: str | None) -> None:
        """Have these blobs deleted, unless some row still refers to them."""
        self.released.update(key for key in keys if key)


def is_unavailable(error: BaseException) -> bool:
    """Whether this is the database being down, full or busy, which may pass, rather than a fault of the caller."""
    return isinstance(error, OperationalError | PoolTimeoutError) or (
        isinstance(error, DBAPIError) and error.connection_invalidated
    )


def connect(settings: Settings) -> Engine:
    url = _url(settings)
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1)
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return engine
    try:
        engine = create_engine(url, pool_pre_ping=True, connect_args=_LIBPQ_OPTIONS)
    except ImportError:
        raise InputError("PostgreSQL needs its driver: install Keirin with the `postgres` extra.") from None

    @event.listens_for(engine, "connect")
    def limit_idling(connection: Any, _: Any) -> None:
        # A process that freezes inside a transaction would otherwise hold its job's lock for good.
        milliseconds = int(1000 * min(max(settings.lease_seconds, _SHORTEST_IDLE_SECONDS), 3600))
        connection.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
        connection.commit()

    event.listen(engine, "do_executemany", _execute_in_turn)
    engine.dialect.supports_sane_multi_rowcount = False  # the cursor then has only the last row's count
    return engine


def _execute_in_turn(cursor: Any, statement: str, rows: Iterable[Any], _: Any) -> bool:
    """The driver would use a pipeline, in which PostgreSQL never counts a frozen client as idle."""
    for row in rows:
        cursor.execute(statement, row)
    return True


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
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA fullfsync=ON")  # on macOS, a plain fsync leaves the data in the drive's cache
    # For searches. SQLite's own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and str(text).casefold(), deterministic=True)


def _begin_sqlite(connection: Connection) -> None:
    # A commit is followed by deleting the checkpoint that it replaced, so it must outlast a power cut.
    level = "FULL" if connection.get_execution_options().get("durable", True) else "NORMAL"
    connection.connection.execute(f"PRAGMA synchronous={level}")
    # A read that turns into a write fails at once, whatever the timeout; so writers take the lock first.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
