"""finalize_job: packs a model and scores it once on the test part. Packing the winner ends the job."""

from dataclasses import replace
from typing import Any

import torch

from keirin.metrics.baseline import baseline_predictions
from keirin.model.bundle import Bundle
from keirin.spec.records import Definition, JobSpec
from keirin.statuses import JobStatus, ModelStatus
from keirin.store import Store, jobs, models
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow
from keirin_worker.lease import Lease
from keirin_worker.packing import Candidate, pack
from keirin_worker.slot import Slot
from keirin_worker.trainee import Trainee, unless_lost
from keirin_worker.training import devices


def finalize_job(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None and lease.task.model_id is not None
        bundle = _pack(slot, lease, lease.job, lease.task.model_id)
        key = lease.put(bundle.zip())
        with lease.commit() as (tx, held):
            model = tx.get_one(ModelRow, held.task.model_id)
            model.status, model.manifest, model.bundle = ModelStatus.READY, bundle.manifest, key
            models.release_members(tx, model)
            if held.job and held.job.model_id == model.id:
                held.job.winner = _winner(bundle.manifest)
                jobs.end(tx, held.job, JobStatus.SUCCEEDED)


def _pack(slot: Slot, lease: Lease, job: JobRow, model_id: str) -> Bundle:
    store = slot.store
    with store.read() as tx:
        dataset = tx.get_one(DatasetRow, job.dataset_id)
        members = [(tx.get_one(DefinitionRow, member.definition_id), member) for member in models.members(tx, model_id)]
    assert job.plan and dataset.profile and dataset.encoded
    plan, candidates = JobSpec.from_json(job.plan), []
    torch.set_num_threads(plan.threads)
    for row, member in sorted(members, key=lambda pair: pair[0].position):
        definition = Definition.from_json(row.spec)
        trainee = Trainee(slot, plan, definition, dataset_key=dataset.encoded)
        weights = unless_lost(store, member.weights)
        if weights is None:
            weights = trainee.learner(epoch=member.epoch, checkpoint=None, on_step=lease.check).weights()
        candidates.append(Candidate(definition, member.epoch, weights))
    bundle = pack(candidates, plan, trainee.data, dataset.profile, lease.check)
    if dataset.test_part is None:
        return bundle
    return replace(bundle, manifest=bundle.manifest | _test_scores(store, dataset, bundle))


def _test_scores(store: Store, dataset: DatasetRow, bundle: Bundle) -> dict[str, Any]:
    # Imported here: the parsers are of no use to a slot until a race is over.
    from keirin.data.table import Table
    from keirin.model.predictor import Predictor

    assert dataset.test_part and dataset.baseline
    predictor = Predictor(bundle)
    with store.blobs.local(dataset.test_part) as path:
        test = Table.load(path)
        baseline = predictor.judge(test)[0].scores(baseline_predictions(dataset.baseline, len(test)))
        return {"test": predictor.evaluate(test)["metrics"], "baseline": baseline}


def _winner(manifest: dict[str, Any]) -> dict[str, Any]:
    members = [{key: member[key] for key in ("name", "epoch", "weight")} for member in manifest["members"]]
    scores = {key: manifest[key] for key in ("validation", "test", "baseline")}
    return {"name": members[0]["name"] if len(members) == 1 else "ensemble", "members": members, **scores}
