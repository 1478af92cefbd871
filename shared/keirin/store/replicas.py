"""The results of a sharded definition's shards, kept from their commits until they are averaged."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from keirin.statuses import TaskStatus
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, ReplicaRow, TaskRow


def of(tx: Transaction, definition: DefinitionRow) -> Sequence[ReplicaRow]:
    if definition.spec.training.shards == 1:
        return []
    return tx.scalars(select(ReplicaRow).where(ReplicaRow.definition_id == definition.id)).all()


def missing_shards(tx: Transaction, definition: DefinitionRow) -> list[int]:
    if definition.spec.training.shards == 1:
        return []
    return sorted({*range(1, definition.spec.training.shards + 1)} - {replica.shard for replica in of(tx, definition)})


def clear(tx: Transaction, definition: DefinitionRow) -> None:
    """Drop the replicas. Shards that are still under way lose their lease."""
    if definition.spec.training.shards > 1:
        for replica in of(tx, definition):
            tx.release(replica.checkpoint)
            tx.delete(replica)
        tx.execute(delete(TaskRow).where(TaskRow.definition_id == definition.id, TaskRow.status != TaskStatus.DONE))
