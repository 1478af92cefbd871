"""finalize_job: packs a model and scores it once on the test part. Packing the winner ends the job."""

from dataclasses import replace
from typing import Any

import torch

from keirin.metrics.baseline import baseline_predictions
from keirin.model.bundle import Bundle
from keirin.spec.records import Definition, JobSpec
from keirin.statuses import ENDED_JOB, ModelStatus
from keirin.store import jobs, models
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow
from keirin_worker.lease import Lease
from keirin_worker.lost import unless_lost
from keirin_worker.packing import Candidate, pack
from keirin_worker.slot import Slot
from keirin_worker.trainee import Trainee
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
                jobs.succeed_if_done(tx, held.job)


def _pack(slot: Slot, lease: Lease, job: JobRow, model_id: str) -> Bundle:
    store = slot.store
    with store.read() as tx:
        dataset = tx.get_one(DatasetRow, job.dataset_id)
        members = [(tx.get_one(DefinitionRow, member.definition_id), member) for member in models.members(tx, model_id)]
    assert job.plan and dataset.profile
    plan, candidates = JobSpec.from_json(job.plan), []
    torch.set_num_threads(plan.threads)
    for row, member in sorted(members, key=lambda pair: pair[0].position):
        trainee = Trainee(slot, plan, Definition.from_json(row.spec), job=job, dataset=dataset, on_step=lease.check)
        weights = unless_lost(store, member.weights) or trainee.learner(epoch=member.epoch, checkpoint=None).weights()
        features = None if job.status in ENDED_JOB else trainee.features()  # after that, they are not kept
        candidates.append(Candidate(trainee.definition, member.epoch, weights, features, trainee.backbone()))
    bundle = pack(candidates, plan, trainee.data, dataset.profile, lease.check)
    if dataset.test_part is None:
        return bundle
    return replace(bundle, manifest=bundle.manifest | _test_scores(slot, lease, dataset, bundle))


def _test_scores(slot: Slot, lease: Lease, dataset: DatasetRow, bundle: Bundle) -> dict[str, Any]:
    # Imported here: the parsers are of no use to a slot until a race is over.
    from keirin.data.table import Table
    from keirin.model.predictor import Predictor

    assert dataset.test_part and dataset.baseline
    predictor = Predictor(bundle, device=str(slot.device), on_step=lease.check)
    with slot.store.blobs.local(dataset.test_part) as path:
        if predictor.profile.kind == "table":
            judge, predicted = predictor.judged(Table.load(path))
        else:
            from keirin.data.files.batches import stored_batches

            judge, predicted = predictor.judged_files(stored_batches(path))
    baseline = judge.scores(baseline_predictions(dataset.baseline, len(predicted)))
    return {"test": predictor.evaluation(judge, predicted)["metrics"], "baseline": baseline}


def _winner(manifest: dict[str, Any]) -> dict[str, Any]:
    members = [{key: member[key] for key in ("name", "epoch", "weight")} for member in manifest["members"]]
    scores = {key: manifest[key] for key in ("validation", "test", "baseline")}
    return {"name": members[0]["name"] if len(members) == 1 else "ensemble", "members": members, **scores}
