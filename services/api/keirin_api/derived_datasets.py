"""Makes datasets' rows, and one dataset from another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from keirin.runtime.broker import PREPARE_DATASET
from keirin.statuses import DatasetStatus
from keirin.store import additions, dispatch
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import AdditionRow, DatasetRow
from keirin_api.context import current_owner


def start_preparing(tx: Transaction, row: DatasetRow, added: Sequence[AdditionRow] = ()) -> DatasetRow:
    row.options.check(has_test_file=row.test_name is not None)
    row.id, row.owner, row.created_at, row.status = new_id("ds"), current_owner(), tx.now, DatasetStatus.PREPARING
    tx.add(row)
    tx.flush()
    additions.give(tx, row.id, added)
    dispatch.enqueue(tx, PREPARE_DATASET, dataset_id=row.id)
    return row


def derived(parent: DatasetRow, given: dict[str, Any], *, has_new_test: bool) -> DatasetRow:
    overruled: dict[str, Any] = {"task": None} if "label" in given else {}
    overruled |= {"image_size": None, "channels": None} if given.get("read_as") not in (None, "images") else {}
    overruled |= {"parent": parent.id, "like": additions.image_of(parent)}
    overruled |= {"order_by": None} if given.get("group") else {}
    overruled |= {"group": None, "folds": None} if given.get("order_by") else {}
    overruled |= {"no_test": False} if has_new_test else {}
    options = replace(parent.options, **overruled | given)
    of_test = () if given.get("no_test") else ("test_name", "test_upload", "test_table")
    shared = ["name", "title", "sha256", "upload", "table", *of_test]
    return DatasetRow(options=options, **{column: getattr(parent, column) for column in shared})
