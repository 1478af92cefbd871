"""prepare_dataset: reads, checks and splits an upload."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from sqlalchemy import select

from keirin.data.describe import describe
from keirin.data.encoded import EncodedDataset
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profile import Profile
from keirin.data.reading import read_table
from keirin.data.table import Table
from keirin.metrics.baseline import baseline_of
from keirin.statuses import DatasetStatus, JobStatus
from keirin.store import Store, dispatch, jobs
from keirin.store.tables import DatasetRow, JobRow
from keirin_worker.lease import Lease
from keirin_worker.slot import Slot


def prepare_dataset(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept():
        _prepare(slot.store, lease)
    _wake_jobs(slot.store, lease.task.dataset_id)


def _prepare(store: Store, lease: Lease) -> None:
    with store.read() as tx:
        row = tx.get_one(DatasetRow, lease.task.dataset_id)
    options = DatasetOptions(**row.options)
    table = _open(store, row.name, parsed=row.table, upload=row.upload)
    lease.check()
    profile = describe(table, **options.reading())
    test = None
    if row.test_name:
        test = _open(store, row.test_name, parsed=row.test_table, upload=row.test_upload, like=profile)
    lease.check()
    dataset = prepare(
        table,
        profile,
        test=test,
        seed=options.seed,
        n_folds=options.folds,
        folds_below=options.folds_below,
        no_test=options.no_test,
    )

    blobs = {
        "table": row.table or _put(store, lease, table),
        "test_table": None if test is None else row.test_table or _put(store, lease, test),
        "test_part": None if dataset.test is None else _put(store, lease, dataset.test),
        "encoded": _put(store, lease, dataset.encoded),
        "upload": None,
        "test_upload": None,
    }
    with lease.commit() as (tx, _):
        row = tx.get_one(DatasetRow, row.id)
        tx.release(row.upload, row.test_upload)
        for column, key in blobs.items():
            setattr(row, column, key)
        row.status, row.profile, row.parts = (
            DatasetStatus.READY,
            dataset.profile.to_json(),
            asdict(dataset.parts),
        )
        row.baseline = baseline_of(dataset.encoded.folds[0].train.labels, n_classes=len(profile.classes))


def _open(store: Store, name: str, *, parsed: str | None, upload: str | None, like: Profile | None = None) -> Table:
    key = parsed or upload
    assert key is not None
    with store.blobs.local(key) as path:
        return replace(Table.load(path), source=name) if parsed else read_table(path, source=name, like=like)


def _put(store: Store, lease: Lease, content: Table | EncodedDataset) -> str:
    with tempfile.NamedTemporaryFile(dir=store.settings.folder("tmp")) as file:
        content.save(Path(file.name))
        with Path(file.name).open("rb") as written:
            return lease.put(written)


def _wake_jobs(store: Store, dataset_id: str | None) -> None:
    waiting = select(JobRow.id).where(JobRow.dataset_id == dataset_id, JobRow.status == JobStatus.QUEUED)
    with store.write() as tx:
        for job_id in tx.scalars(waiting.order_by(JobRow.id)).all():
            if job := jobs.lock(tx, job_id):
                dispatch.owe_schedule(tx, job, again=True)
