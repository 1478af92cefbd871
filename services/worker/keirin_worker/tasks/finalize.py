"""finalize_job: packs a model and scores it. For the winner, that ends the job or starts its refit.

After a refit this task comes a second time, and packs the new weights.
"""

import math
import time
from dataclasses import replace
from datetime import UTC, datetime

import torch

import keirin
from keirin.model.manifest import Origin, TrainingData
from keirin.nets import devices
from keirin.store import jobs, models
from keirin.store.leases import MOST_CRASHES
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, MemberRow, ModelRow
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.packing import validation
from keirin_worker.packing.leaderboard import with_leaderboard
from keirin_worker.packing.pack import Contender, pack
from keirin_worker.packing.refit import put_all_rows, refitted
from keirin_worker.packing.scoring import scored
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler import time_budget
from keirin_worker.scheduler.refit import Refit

_NO_TIME = "the time did not suffice"


def finalize_job(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None and lease.job.plan is not None
        torch.set_num_threads(lease.job.plan.threads)
        with slot.store.read() as tx:
            dataset, model = tx.get_one(DatasetRow, lease.job.dataset_id), tx.get_one(ModelRow, lease.task.model_id)
        if model.bundle:
            _after_refit(slot, lease, dataset, model)
        else:
            _after_race(slot, lease, dataset, model, lease.job)


def _after_race(slot: Slot, lease: Lease, dataset: DatasetRow, model: ModelRow, job: JobRow) -> None:
    assert job.plan and dataset.profile and dataset.parts
    refit = Refit(dataset.profile, dataset.parts) if job.plan.refit and job.model_id == model.id else None
    with slot.store.read() as tx:
        rows = {tx.get_one(DefinitionRow, member.definition_id): member for member in models.members(tx, model.id)}
        room = time_budget.room_to_refit(tx, job) if refit else math.inf
    contenders = {}
    for row in sorted(rows, key=lambda row: row.position):
        factory = LearnerFactory(slot, job.plan, row.spec, job=job, dataset=dataset, on_step=lease.check)
        cost = refit.n_copies * refit.seconds(row) / room if refit else 0.0
        contenders[row] = replace(_contender(slot, factory, rows[row]), cost=cost)
    bundle, validated = pack(list(contenders.values()), factory.setup, dataset.profile, _origin(dataset))
    if job.model_id == model.id:  # any other model may be packed while the race goes on
        with slot.store.read() as tx:
            bundle = with_leaderboard(bundle, tx, job)
    as_csv = validation.as_csv(factory.setup.data, validated)

    started = time.monotonic()
    bundle, insights = scored(slot, lease, dataset, bundle, validated)
    to_score_again = time.monotonic() - started if dataset.test_name else 0.0
    chosen = [row for row in contenders if any(member.name == row.name for member in bundle.manifest.members)]
    why_not = _why_no_refit(lease, sum(contenders[row].cost for row in chosen)) if refit else None
    data = put_all_rows(slot, lease, dataset) if refit and not why_not else None
    keys = lease.put(bundle.zip()), lease.put(insights), lease.put(as_csv) if as_csv else None
    with lease.commit() as (tx, held):
        assert held.job is not None
        model = tx.get_one(ModelRow, model.id)
        model.manifest, (model.bundle, model.insights, model.validation) = bundle.manifest, keys
        if refit and data:
            held.job.time_limit = time_budget.refit_limit(job, to_score_again)
            refit.start(tx, held.job, chosen, data)
        else:
            jobs.publish(tx, held.job, model, why_no_refit=why_not)


def _origin(dataset: DatasetRow) -> Origin:
    assert dataset.profile is not None
    data = TrainingData(name=dataset.name, sha256=dataset.sha256, rows=dataset.profile.rows)
    return Origin(at=datetime.now(UTC).isoformat(timespec="seconds"), version=keirin.__version__, data=data)


def _why_no_refit(lease: Lease, cost: float) -> str | None:
    if lease.task.crashes == MOST_CRASHES - 1:  # encoding all rows takes memory, and the last try must give a model
        return "its worker kept crashing, perhaps out of memory"
    return _NO_TIME if cost > 1 else None


def _contender(slot: Slot, factory: LearnerFactory, member: MemberRow) -> Contender:
    if not (weights := slot.store.blobs.get_unless_lost(member.weights)):
        learner = factory.learner(epoch=member.epoch, checkpoint=None)
        weights = learner.weights(learner.predict_validation())
    return Contender.of(factory, member.epoch, weights)


def _after_refit(slot: Slot, lease: Lease, dataset: DatasetRow, model: ModelRow) -> None:
    bundle, insights_key = refitted(slot, lease, dataset, model), model.insights
    if bundle and dataset.test_name:  # those rows are still unseen, so they can score the very model that the user gets
        bundle, insights = scored(slot, lease, dataset, bundle)
        insights_key = lease.put(insights)
    key = lease.put(bundle.zip()) if bundle else None
    with lease.commit() as (tx, held):
        assert held.job is not None
        model = tx.get_one(ModelRow, model.id)
        if bundle:
            tx.release(model.bundle, model.insights)
            model.manifest, model.bundle, model.insights = bundle.manifest, key, insights_key
        jobs.publish(tx, held.job, model, why_no_refit=None if bundle else _NO_TIME)
