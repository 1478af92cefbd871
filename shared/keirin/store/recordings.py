"""A definition's epochs that were trained ahead, kept from their commits until a chunk has replayed them."""

from collections.abc import Sequence

from sqlalchemy import bindparam, delete, select

from keirin.runtime.broker import TRAIN_AHEAD
from keirin.statuses import TaskStatus
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, RecordingRow, TaskRow

# These run for every chunk, and building a statement costs more than running it.
_RECORDED = (
    select(RecordingRow).where(RecordingRow.definition_id == bindparam("definition")).order_by(RecordingRow.fold)
)
_IS_OPEN = (
    (TaskRow.definition_id == bindparam("definition"))
    & (TaskRow.name == TRAIN_AHEAD)
    & (TaskRow.status != TaskStatus.DONE)
)
_UNDER_WAY = select(TaskRow.id).where(_IS_OPEN).limit(1)
_CANCEL = delete(TaskRow).where(_IS_OPEN).execution_options(synchronize_session=False)


def of(tx: Transaction, definition: DefinitionRow) -> Sequence[RecordingRow]:
    return tx.scalars(_RECORDED, {"definition": definition.id}).all()


def are_under_way(tx: Transaction, definition: DefinitionRow) -> bool:
    return tx.scalar(_UNDER_WAY, {"definition": definition.id}) is not None


def add(tx: Transaction, task: TaskRow, *, epoch: int | None = None, content: str | None = None) -> None:
    """Without content it notes that the task came to nothing, so that the epochs are not tried ahead again."""
    tx.add(
        RecordingRow(definition_id=task.definition_id, fold=task.shard, epoch=epoch or task.to_epoch, content=content)
    )


def clear(tx: Transaction, definition: DefinitionRow) -> None:
    """Drop the recordings. Those that are still under way lose their lease."""
    for recording in of(tx, definition):
        tx.release(recording.content)
        tx.delete(recording)
    tx.execute(_CANCEL, {"definition": definition.id})
