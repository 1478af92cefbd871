"""The truth of a stack: SQL tables, and the blobs that they refer to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import select

from keirin.runtime.broker import Broker
from keirin.settings import Settings
from keirin.store.blobs import Blobs
from keirin.store.database import Transaction, connect
from keirin.store.garbage import unreferenced
from keirin.store.migrate import migrate
from keirin.store.tables import IdentityRow
from keirin.store.tokens import configured_scopes
from keirin.store.webhooks import listed_hosts

log = logging.getLogger(__name__)


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._reader = connect(settings)
        self._writer = self._reader.execution_options(writes=True)
        self._hasty_writer = self._writer.execution_options(durable=False)
        migrate(self._writer, lock_folder=settings.folder())
        with self.read() as tx:
            self._id = tx.scalars(select(IdentityRow.id)).one()

    @cached_property
    def blobs(self) -> Blobs:
        return Blobs(self.settings, store_id=self._id)

    @cached_property
    def broker(self) -> Broker:
        return Broker(self.settings, store_id=self._id)

    def check_settings(self) -> None:
        """Refuse a bad URL, scope or host as a service starts, and not at its first task."""
        _ = self.broker, self.blobs, configured_scopes(self.settings), listed_hosts(self.settings)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with Transaction(self._reader) as tx:
            yield tx

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Transaction]:
        """Commit, and only then send the transaction's messages and delete the blobs that it let go of.

        Unless it is `durable`, SQLite does not wait for the disk, and a power cut may undo the commit.
        """
        with Transaction(self._writer if durable else self._hasty_writer, expire_on_commit=False) as tx, tx.begin():
            yield tx
            garbage = unreferenced(tx, tx.released)
        # What fails from here on is left to the sweeper. The first failure ends the trying, as each takes seconds.
        for message in tx.outbox:
            if not self.broker.send(*message):
                break
        try:
            for key in garbage:
                self.blobs.delete(key)
        except OSError as error:
            log.warning("cannot delete a blob: %s", error)

    def close(self) -> None:
        self._reader.dispose()
