"""prepare_dataset: reads, checks and splits an upload."""

import errno
import hashlib
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import is_zipfile

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select, update

from keirin.data import samples
from keirin.data.cells.table import Table
from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.files.listing.sources import Source, holds_files
from keirin.data.files.thread_map import throttled
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profile import Profile
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_rows, read_table
from keirin.data.split_sizes import SplitSizes
from keirin.errors import InputError
from keirin.statuses import DatasetStatus, JobStatus
from keirin.store import Store, additions, dispatch, jobs
from keirin.store.tables import DatasetRow, JobRow
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot

if TYPE_CHECKING:
    from keirin.data.files.listing.catalogue import Catalogue
    from keirin.data.reading.attachments import Files

_ADDED = "the added files"


def prepare_dataset(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept():
        _prepare(slot.store, lease)
    _wake_jobs(slot.store, lease.task.dataset_id)


def _prepare(store: Store, lease: Lease) -> None:
    with store.read() as tx:
        row = tx.get_one(DatasetRow, lease.task.dataset_id)
        added = additions.of(tx, row.id)
        options = row.options
        parent = tx.get(DatasetRow, options.parent) if options.parent and added else None
    if parent and parent.status == DatasetStatus.PREPARING:  # the task is handed back, and sent again shortly
        raise BlockingIOError(errno.EAGAIN, f"it waits for {parent.id}")
    options = replace(options, like=additions.image_of(parent)) if parent else options
    with ExitStack() as opened, lease.interruptible():

        def local(key: str | None) -> Path:
            assert key is not None
            return opened.enter_context(store.blobs.local(key))

        sources = [Source(local(row.upload), row.name)] if row.upload else []
        digest = None if added else row.sha256 or next((_sha256(source.path) for source in sources), None)
        if row.table or (
            sources and not holds_files(sources[0].path) and not (options.read_as and is_zipfile(sources[0].path))
        ):
            if added:
                raise InputError(f"{row.name} is a table, so no files can be added to it.")
            options.check_kind("table", row.name)
            if row.table:
                table = replace(Table.load(local(row.table)), source=row.name)
            else:
                table = read_table(sources[0].path, source=row.name, encoding=options.encoding)
            outcome = _from_table(store, lease, row, options, table)
        else:
            sources += [Source(local(row.test_upload), row.test_name, part="test")] if row.test_name else []
            sources += [Source(local(a.upload), _ADDED, label=a.label, part=a.part, is_loose=True) for a in added]
            outcome = _from_archive(store, lease, row, sources, options)
    with lease.commit() as (tx, _):
        row = tx.get_one(DatasetRow, row.id)
        tx.release(row.upload, row.test_upload)
        for column, value in outcome.items():
            setattr(row, column, value)
        row.status, row.options, row.sha256 = DatasetStatus.READY, options, digest


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _from_archive(
    store: Store, lease: Lease, row: DatasetRow, sources: Sequence[Source], options: DatasetOptions
) -> dict[str, Any]:
    """It holds folders of classes, or a table with its files."""
    from keirin.data.files.prepared import catalogued
    from keirin.data.reading.with_files import Found, Unread, training_table

    listing = partial(catalogued, options=options, scratch=store.settings.folder("tmp"), on_step=throttled(lease.check))
    with listing(sources[:1]) as catalogue:
        if isinstance(found := training_table(catalogue, options) if row.upload else Unread(), Found):
            options.check_kind("table", row.name)
            if any(source.is_loose for source in sources):
                raise InputError(f"{row.name} holds a table, so no files can be added to it.")
            return _from_table(store, lease, row, options, *found)
        with found.advising():
            outcome = _from_files(store, lease, sources, options, catalogue if len(sources) == 1 else None)
        return outcome | {"profile": found.noted_in(outcome["profile"])}


def _from_files(
    store: Store, lease: Lease, sources: Sequence[Source], options: DatasetOptions, catalogue: "Catalogue | None"
) -> dict[str, Any]:
    """The uploads are kept, for datasets that are made from this one."""
    from keirin.data.files.prepared import prepare_files

    with tempfile.TemporaryDirectory(dir=store.settings.folder("tmp")) as folder:
        dataset = prepare_files(sources, options, folder=Path(folder), on_step=lease.check, catalogue=catalogue)
        if dataset.parts is None:
            return {"profile": dataset.profile}
        blobs = {"encoded": dataset.encoded, "test_part": dataset.test}
        keys = {column: _put_file(lease, path) for column, path in blobs.items() if path}
        shown = dataset.encoded and samples.of_files(dataset.encoded, dataset.profile)
    return keys | {"samples": shown} | _findings(dataset.profile, dataset.parts, dataset.train_labels)


def _from_table(
    store: Store, lease: Lease, row: DatasetRow, options: DatasetOptions, table: Table, files: "Files | None" = None
) -> dict[str, Any]:
    lease.check()
    shown = samples.of_table(table)
    with store.write(durable=False) as tx:  # at once, so that a table which is refused has them too
        tx.execute(update(DatasetRow).where(DatasetRow.id == row.id).values(samples=shown))
    profile = describe(table, options)
    test = _test_table(store, row, profile, options, files) if row.test_name else None
    lease.check()
    dataset = prepare(table, profile, options, test=test)
    return {
        "table": row.table or _put(store, lease, table),
        "test_table": None if test is None else row.test_table or _put(store, lease, test),
        "test_part": None if dataset.test is None else _put(store, lease, dataset.test),
        "encoded": _put(store, lease, dataset.encoded),
        "upload": None,
        "test_upload": None,
        **_findings(dataset.profile, dataset.parts, dataset.encoded.folds[0].train.labels),
    }


def _findings(profile: Profile, parts: SplitSizes, train_labels: NDArray[np.float64]) -> dict[str, Any]:
    baseline = {"prediction": profile.target.baseline(train_labels)}
    return {"profile": profile, "parts": parts, "baseline": baseline}


def _test_table(store: Store, row: DatasetRow, like: Profile, options: DatasetOptions, files: "Files | None") -> Table:
    """One that comes alone may name files that came with the training table."""
    key, name = row.test_table or row.test_upload, row.test_name
    assert key and name
    with store.blobs.local(key) as path:
        if row.test_table:
            return replace(Table.load(path), source=name)
        if files is None:
            return read_rows(path, like, source=name, encoding=options.encoding)
        from keirin.data.reading.with_files import read_like

        return read_like(path, like, source=name, encoding=options.encoding, beside=files)


def _put(store: Store, lease: Lease, content: Table | EncodedDataset) -> str:
    with tempfile.NamedTemporaryFile(dir=store.settings.folder("tmp")) as file:
        content.save(Path(file.name))
        return _put_file(lease, Path(file.name))


def _put_file(lease: Lease, path: Path) -> str:
    with path.open("rb") as file:
        return lease.put(file)


def _wake_jobs(store: Store, dataset_id: str | None) -> None:
    waiting = select(JobRow.id).where(JobRow.dataset_id == dataset_id, JobRow.status == JobStatus.QUEUED)
    with store.write() as tx:
        for job_id in tx.scalars(waiting.order_by(JobRow.id)).all():
            if job := jobs.lock(tx, job_id):
                dispatch.enqueue_schedule(tx, job, again=True)
