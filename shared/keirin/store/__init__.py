"""The truth of a stack: SQL tables, and the blobs that they refer to."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import select

from keirin.broker import Broker
from keirin.settings import Settings
from keirin.store.blobs import open_blobs
from keirin.store.database import Transaction, connect
from keirin.store.garbage import unreferenced
from keirin.store.migrate import migrate
from keirin.store.tables import IdentityRow


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.blobs = open_blobs(settings)
        self._reader = connect(settings)
        self._writer = self._reader.execution_options(writes=True)
        migrate(self._writer, lock_folder=settings.folder())

    @cached_property
    def broker(self) -> Broker:
        with self.read() as tx:
            return Broker(self.settings, store_id=tx.scalars(select(IdentityRow.id)).one())

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with Transaction(self._reader) as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commit, and only then send the transaction's messages and delete the blobs that it let go of."""
        with Transaction(self._writer, expire_on_commit=False) as tx, tx.begin():
            yield tx
            garbage = unreferenced(tx, tx.released)
        for task, subject_id in tx.outbox:
            self.broker.send(task, subject_id)
        for key in garbage:
            self.blobs.delete(key)

    def close(self) -> None:
        self._reader.dispose()
