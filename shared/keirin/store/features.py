"""A job's frozen features. Chunks compute them a piece at a time, on behalf of the first definition to need them."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select

from keirin.data.summary import Parts
from keirin.families import traits
from keirin.runtime.broker import TRAIN_CHUNK
from keirin.statuses import TaskStatus
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DatasetRow, DefinitionRow, FeaturesRow, JobRow, TaskRow

_PIXELS_PER_PIECE = 128 * 224**2  # a few seconds on one core
_MOST_PIECES = 256


def key_of(definition: DefinitionRow) -> str | None:
    family, params = definition.spec["family"], definition.spec["params"]
    return traits.features_key(params) if traits.is_frozen(family, params) else None


def backbone_key(params: Mapping[str, Any]) -> str:
    """The backbone itself is kept beside the features, as piece 0 of this."""
    return f"{'frozen' if params['frozen'] else 'tuned'} backbone {params['backbone']}"


def n_pieces(params: Mapping[str, Any], parts: Mapping[str, Any]) -> int:
    """It follows the data alone, since an image's features may differ in their last bits from batch to batch."""
    n_images = Parts(**parts).n_learnt
    return int(min(-(-n_images * params["resolution"] ** 2 // _PIXELS_PER_PIECE), _MOST_PIECES))


def of(tx: Transaction, job_id: str, key: str) -> Sequence[FeaturesRow]:
    return tx.scalars(select(FeaturesRow).where(FeaturesRow.job_id == job_id, FeaturesRow.key == key)).all()


def must_wait(tx: Transaction, job: JobRow, definition: DefinitionRow) -> bool:
    """Whether its features are not all there. If nobody is computing the rest, that is now owed."""
    if definition.epoch or (key := key_of(definition)) is None:
        return False
    under_way = select(TaskRow.id).where(TaskRow.job_id == job.id, TaskRow.features == key)
    if tx.scalar(under_way.where(TaskRow.status != TaskStatus.DONE).limit(1)):
        return True
    count = n_pieces(definition.spec["params"], tx.get_one(DatasetRow, job.dataset_id).parts or {})
    missing = sorted({*range(1, count + 1)} - {row.piece for row in of(tx, job.id, key)})
    tx.add_all(
        TaskRow(
            id=new_id("chunk"),
            name=TRAIN_CHUNK,
            job_id=job.id,
            definition_id=definition.id,
            position=definition.position,
            turn=0.0,
            shard=piece,
            features=key,
            caption=f"{job.id}, features of {key}, piece {piece} of {count}",
        )
        for piece in missing
    )
    return bool(missing)


def stop_computing(tx: Transaction, definition: DefinitionRow) -> None:
    """The next definition that needs the features takes over."""
    if key_of(definition):
        is_open = (TaskRow.definition_id == definition.id, TaskRow.status != TaskStatus.DONE)
        tx.execute(delete(TaskRow).where(*is_open, TaskRow.features.is_not(None)))


def clear(tx: Transaction, job: JobRow) -> None:
    for row in tx.scalars(select(FeaturesRow).where(FeaturesRow.job_id == job.id)).all():
        tx.release(row.content)
        tx.delete(row)
