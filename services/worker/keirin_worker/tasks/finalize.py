"""finalize_job: packs a model and scores it once on the test part. Packing the winner ends the job.

The test part is stored raw and scored through the packed model, so a fault in packing shows before the job succeeds.
"""

import json
from dataclasses import replace
from typing import Any

import torch

from keirin.model.bundle import Bundle
from keirin.model.manifest import Manifest
from keirin.nets import devices
from keirin.runtime import imports
from keirin.statuses import ENDED_JOB, ModelStatus
from keirin.store import jobs, models
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.packing.pack import Contender, pack
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def finalize_job(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None and lease.task.model_id is not None
        bundle, insights = _pack(slot, lease, lease.job, lease.task.model_id)
        keys = lease.put(bundle.zip()), lease.put(json.dumps(insights).encode())
        with lease.commit() as (tx, held):
            model = tx.get_one(ModelRow, held.task.model_id)
            model.status, model.manifest, (model.bundle, model.insights) = ModelStatus.READY, bundle.manifest, keys
            models.release_members(tx, model)
            if held.job and held.job.model_id == model.id:
                held.job.winner = _winner(bundle.manifest)
                jobs.succeed_if_done(tx, held.job)


def _pack(slot: Slot, lease: Lease, job: JobRow, model_id: str) -> tuple[Bundle, dict[str, Any]]:
    imports.arrow_without_pandas()
    from keirin_worker.packing.insights import document  # only now, since its parsers would delay the first chunk

    store = slot.store
    with store.read() as tx:
        dataset = tx.get_one(DatasetRow, job.dataset_id)
        members = [(tx.get_one(DefinitionRow, member.definition_id), member) for member in models.members(tx, model_id)]
    assert job.plan and dataset.profile and dataset.baseline
    plan, contenders = job.plan, []
    torch.set_num_threads(plan.threads)
    for row, member in sorted(members, key=lambda pair: pair[0].position):
        factory = LearnerFactory(slot, plan, row.spec, job=job, dataset=dataset, on_step=lease.check)
        weights = store.blobs.get_unless_lost(member.weights)
        weights = weights or factory.learner(epoch=member.epoch, checkpoint=None).weights()
        # A job that has ended keeps no features.
        contenders.append(Contender.of(factory, member.epoch, weights, with_features=job.status not in ENDED_JOB))
    bundle, scorer, predicted = pack(contenders, factory.setup, dataset.profile)
    if dataset.test_part is None:
        return bundle, document.of_predictions(bundle.manifest, dataset.baseline, scorer, predicted, part="validation")
    with store.blobs.local(dataset.test_part) as path:
        insights = document.of_test_part(
            bundle, dataset.baseline, path, device=str(slot.device), budget=plan.time, on_step=lease.check
        )
    test, baseline = (
        {name: figures[column] for name, figures in insights["metrics"].items() if figures[column] is not None}
        for column in ("value", "baseline")
    )
    return replace(bundle, manifest=replace(bundle.manifest, test=test, baseline=baseline)), insights


def _winner(manifest: Manifest) -> dict[str, Any]:
    members = [{"name": member.name, "epoch": member.epoch, "weight": member.weight} for member in manifest.members]
    scores = {"validation": manifest.validation, "test": manifest.test, "baseline": manifest.baseline}
    return {"name": manifest.members[0].name if len(members) == 1 else "ensemble", "members": members, **scores}
