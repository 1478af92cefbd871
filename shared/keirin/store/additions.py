"""The files that were added to a dataset, a request at a time. Uploads are kept as sent, so datasets share them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from keirin.store.database import Transaction
from keirin.store.tables import AdditionRow, DatasetRow


def of(tx: Transaction, dataset_id: str) -> Sequence[AdditionRow]:
    return tx.scalars(
        select(AdditionRow).where(AdditionRow.dataset_id == dataset_id).order_by(AdditionRow.position)
    ).all()


def give(tx: Transaction, dataset_id: str, additions: Sequence[AdditionRow]) -> None:
    """The dataset gets rows of its own, which share the blobs."""
    tx.add_all(
        AdditionRow(dataset_id=dataset_id, position=position, upload=row.upload, label=row.label, part=row.part)
        for position, row in enumerate(additions)
    )


def clear(tx: Transaction, dataset_id: str) -> None:
    for row in of(tx, dataset_id):
        tx.release(row.upload)
        tx.delete(row)
    tx.flush()


def image_of(dataset: DatasetRow) -> Mapping[str, int] | None:
    """What a dataset that is made from this one keeps of its images."""
    if not (dataset.parts and dataset.profile and dataset.profile.kind == "images"):
        return dataset.options.like
    return {key: dataset.profile.format[key] for key in ("width", "height", "channels")}
