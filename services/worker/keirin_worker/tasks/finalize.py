"""finalize_job: packs a model and scores it once on the test part. Packing the winner ends the job.

The test part is stored raw and scored through the packed model, so a fault in packing shows before the job succeeds.
If the winner is then refit, this task comes a second time, and packs the new weights.
"""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from keirin.model.bundle import Bundle
from keirin.nets import devices
from keirin.runtime import imports
from keirin.statuses import ENDED_JOB
from keirin.store import events, jobs, models, refits
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow, RefitRow
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.packing.pack import Contender, pack
from keirin_worker.packing.refitted import refitted
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler import time_budget
from keirin_worker.scheduler.refit import Refit, advance_refit

_NO_TIME = "the time did not suffice"


def finalize_job(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None and lease.job.plan is not None
        torch.set_num_threads(lease.job.plan.threads)
        with slot.store.read() as tx:
            dataset, model = tx.get_one(DatasetRow, lease.job.dataset_id), tx.get_one(ModelRow, lease.task.model_id)
        (_pack_refit if model.bundle else _pack_and_score)(slot, lease, lease.job, dataset, model)


def _pack_and_score(slot: Slot, lease: Lease, job: JobRow, dataset: DatasetRow, model: ModelRow) -> None:
    assert job.plan and dataset.profile and dataset.parts
    refit = Refit(dataset.profile, dataset.parts) if job.plan.refit and job.model_id == model.id else None
    with slot.store.read() as tx:
        members = [(tx.get_one(DefinitionRow, member.definition_id), member) for member in models.members(tx, model.id)]
        room = time_budget.room_to_refit(tx, job) if refit else math.inf
    contenders = []
    for row, member in sorted(members, key=lambda pair: pair[0].position):
        factory = LearnerFactory(slot, job.plan, row.spec, job=job, dataset=dataset, on_step=lease.check)
        weights = slot.store.blobs.get_unless_lost(member.weights)
        weights = weights or factory.learner(epoch=member.epoch, checkpoint=None).weights()
        # A job that has ended keeps no features.
        contender = Contender.of(factory, member.epoch, weights, with_features=job.status not in ENDED_JOB)
        contenders.append(replace(contender, cost=refit.n_copies * refit.seconds(row) / room if refit else 0.0))
    bundle, insights = _scored(slot, lease, dataset, *pack(contenders, factory.setup, dataset.profile))
    names = {member.name for member in bundle.manifest.members}
    is_affordable = sum(one.cost for one in contenders if one.member.name in names) <= 1
    data = _all_rows(slot, lease, dataset) if refit and is_affordable else None
    keys = lease.put(bundle.zip()), lease.put(json.dumps(insights).encode())
    with lease.commit() as (tx, held):
        assert held.job is not None
        model = tx.get_one(ModelRow, model.id)
        model.manifest, (model.bundle, model.insights) = bundle.manifest, keys
        if refit and data:
            _start_refit(tx, held.job, refit, [row for row, _ in members if row.name in names], data)
        else:
            jobs.publish(tx, held.job, model, why_no_refit=_NO_TIME if refit else None)


def _scored(
    slot: Slot, lease: Lease, dataset: DatasetRow, bundle: Bundle, *validated: Any
) -> tuple[Bundle, dict[str, Any]]:
    """With its test scores, and its insights."""
    imports.arrow_without_pandas()
    from keirin_worker.packing.insights import document  # only now, since its parsers would delay the first chunk

    assert lease.job and lease.job.plan and dataset.baseline
    if dataset.test_part is None:
        return bundle, document.of_predictions(bundle.manifest, dataset.baseline, *validated, part="validation")
    with slot.store.blobs.local(dataset.test_part) as path:
        insights = document.of_test_part(
            bundle, dataset.baseline, path, device=str(slot.device), budget=lease.job.plan.time, on_step=lease.check
        )
    test, baseline = (
        {name: figures[column] for name, figures in insights["metrics"].items() if figures[column] is not None}
        for column in ("value", "baseline")
    )
    return replace(bundle, manifest=replace(bundle.manifest, test=test, baseline=baseline)), insights


def _all_rows(slot: Slot, lease: Lease, dataset: DatasetRow) -> str:
    """Store them, encoded. A user's own test file is another table, and so is no part of them."""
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


def _start_refit(tx: Transaction, job: JobRow, refit: Refit, members: Sequence[DefinitionRow], data: str) -> None:
    for row in members:
        shared = {"model_id": job.model_id, "definition_id": row.id, "data": data, "spec": refit.definition(row)}
        tx.add_all(RefitRow(**shared, copy=copy, seconds=refit.seconds(row)) for copy in range(1, refit.n_copies + 1))
    job.time_limit = time_budget.refit_limit(job)
    events.record(tx, job, "job.refit", rows=refit.n_rows)
    advance_refit(tx, job)


def _pack_refit(slot: Slot, lease: Lease, job: JobRow, dataset: DatasetRow, model: ModelRow) -> None:
    """If the time cut it short, with as many copies as every member has."""
    assert model.bundle and model.manifest
    with slot.store.read() as tx:
        rows = refits.of(tx, model.id)
    copies: dict[str, list[bytes]] = {member.name: [] for member in model.manifest.members}
    for row in (row for row in rows if row.weights):
        factory = LearnerFactory.of_refit(slot, row, job=job, dataset=dataset, on_step=lease.check)
        weights = slot.store.blobs.get_unless_lost(row.weights)
        copies[row.spec.name].append(weights or factory.learner(epoch=row.epoch, checkpoint=None).weights())
    key = None
    if all(copies.values()):
        with slot.store.blobs.open(model.bundle) as file:
            scored, (fold,) = Bundle.unzip(file, "the scored model"), factory.setup.data.folds
        bundle = refitted(scored, copies, fold.encoder, len(fold.train.labels))
        key = lease.put(bundle.zip())
    with lease.commit() as (tx, held):
        assert held.job is not None
        model = tx.get_one(ModelRow, model.id)
        if key:
            tx.release(model.bundle)
            model.manifest, model.bundle = bundle.manifest, key
        jobs.publish(tx, held.job, model, why_no_refit=None if key else _NO_TIME)
