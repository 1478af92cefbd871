"""finalize_job: packs a model and scores it once on the test part. Packing the winner ends the job."""

import json
from typing import Any

from keirin.metrics.baseline import baseline_predictions
from keirin.metrics.scoring import score
from keirin.model.bundle import ENCODERS, Bundle
from keirin.spec.records import Definition, JobSpec
from keirin.statuses import JobStatus, ModelStatus
from keirin.store import Store, jobs, models
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, JobRow, ModelRow
from keirin_worker.lease import Lease
from keirin_worker.slot import Slot
from keirin_worker.trainee import Trainee, unless_lost
from keirin_worker.training import devices

_WEIGHTS = "weights.safetensors"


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
        (member,) = models.members(tx, model_id)
        definition = tx.get_one(DefinitionRow, member.definition_id)
        validation = tx.get_one(EpochRow, (definition.id, member.epoch)).validation
    assert job.plan and dataset.profile and dataset.encoded and member.weights
    plan = JobSpec.from_json(job.plan)
    trainee = Trainee(slot, plan, Definition.from_json(definition.spec), dataset_key=dataset.encoded)
    weights = unless_lost(store, member.weights)
    if weights is None:
        weights = trainee.learner(epoch=member.epoch, checkpoint=None, on_step=lease.check).weights()
    # Warnings quote cells and file names, which have no place in a model that is passed around.
    encoders = {"profile": {**dataset.profile, "warnings": []}, "encoder": trainee.data.encoder.to_json()}
    description = {
        "task": job.task,
        "label": dataset.profile["label"],
        "classes": list(dataset.profile["classes"]),
        **{key: job.plan[key] for key in ("positive", "metric", "seed")},
        "members": [{**definition.spec, "epoch": member.epoch, "weight": 1.0, "weights": _WEIGHTS}],
        "validation": validation,
    }
    files = {ENCODERS: json.dumps(encoders).encode(), _WEIGHTS: weights}
    lease.check()
    unscored = Bundle.create({**description, "test": {}, "baseline": {}}, files)
    return Bundle.create({**description, **_test_scores(store, dataset, unscored)}, files)


def _test_scores(store: Store, dataset: DatasetRow, bundle: Bundle) -> dict[str, Any]:
    # Imported here: the parsers are of no use to a slot until a race is over.
    from keirin.data.table import Table
    from keirin.data.values import label_values
    from keirin.model.predictor import Predictor

    assert dataset.test_part and dataset.baseline
    with store.blobs.local(dataset.test_part) as path:
        test = Table.load(path)
    predictor = Predictor(bundle)
    truth = label_values(test, predictor.profile)
    predictions = {
        "test": predictor.predict(test),
        "baseline": baseline_predictions(dataset.baseline, len(test)),
    }
    task, positive = predictor.profile.task, predictor.positive
    return {name: score(truth, predicted, task=task, positive=positive) for name, predicted in predictions.items()}


def _winner(manifest: dict[str, Any]) -> dict[str, Any]:
    members = [{key: member[key] for key in ("name", "epoch", "weight")} for member in manifest["members"]]
    scores = {key: manifest[key] for key in ("validation", "test", "baseline")}
    return {"name": members[0]["name"], "members": members, **scores}
