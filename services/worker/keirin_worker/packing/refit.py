"""What a refit needs before its chunks and after them: all rows encoded, and its copies in the place of the folds."""

import tempfile
from dataclasses import replace
from pathlib import Path

from keirin.model.bundle import ENCODERS, Bundle, dump_encoders
from keirin.model.members import dump_folds, weights_by_fold
from keirin.plugins.learner import Arrays
from keirin.store import refits
from keirin.store.tables import DatasetRow, ModelRow
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def put_all_rows(slot: Slot, lease: Lease, dataset: DatasetRow) -> str:
    """A user's own test file is another table, and so is no part of them."""
    from keirin.data.cells.table import Table
    from keirin.data.prepared import all_rows

    assert dataset.table and dataset.profile
    with (
        slot.store.blobs.local(dataset.table) as path,
        tempfile.NamedTemporaryFile(dir=slot.store.settings.folder("tmp")) as file,
    ):
        all_rows(Table.load(path), dataset.profile).save(Path(file.name))
        with Path(file.name).open("rb") as saved:
            return lease.put(saved)


def refitted(slot: Slot, lease: Lease, dataset: DatasetRow, model: ModelRow) -> Bundle | None:
    """With as many copies as every member has finished, or None. The shares, calibration and scores stay."""
    assert lease.job and model.bundle and model.manifest
    with slot.store.read() as tx:
        finished = [row for row in refits.of(tx, model.id) if row.weights]
    copies: dict[str, list[Arrays]] = {member.name: [] for member in model.manifest.members}
    for row in finished:
        factory = LearnerFactory.of_refit(slot, row, job=lease.job, dataset=dataset, on_step=lease.check)
        stored = slot.store.blobs.get_unless_lost(row.weights)
        copies[row.spec.name] += weights_by_fold(stored or factory.learner(epoch=row.epoch, checkpoint=None).weights())
    if not (n_copies := min(map(len, copies.values()))):
        return None
    with slot.store.blobs.open(model.bundle) as file:
        before, (fold,) = Bundle.unzip(file, "the scored model"), factory.setup.data.folds
    files = {one.weights: dump_folds("weights", copies[one.name][:n_copies]) for one in before.manifest.members}
    files[ENCODERS] = dump_encoders(before.profile(), [fold.encoder] * n_copies)
    n_rows, has_test = len(fold.train.labels), bool(before.manifest.test)
    manifest = replace(before.manifest, refit_rows=n_rows, test_is_before_refit=has_test)
    return Bundle.create(manifest, before.files | files)
