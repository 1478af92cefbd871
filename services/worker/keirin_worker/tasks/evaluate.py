"""evaluate_finalist: measures a finalist's latency and validation score in one runtime, on this worker's CPU."""

import socket

import numpy as np
import torch

from keirin.errors import InputError
from keirin.model.members import Opener, Run
from keirin.spec.records import Definition, JobSpec
from keirin.store import evaluations, jobs
from keirin.store.tables import DatasetRow, DefinitionRow
from keirin_worker.chunks.learner_factory import Trainee
from keirin_worker.chunks.measures import first_rows, latency
from keirin_worker.chunks.run import in_words
from keirin_worker.chunks.validator import Validator
from keirin_worker.lost import unless_lost
from keirin_worker.packing.pack import Candidate, backbones, described
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot


def evaluate_finalist(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept():
        job = lease.job
        assert job and job.plan
        with slot.store.read() as tx:
            row, dataset = tx.get(DefinitionRow, lease.task.definition_id), tx.get(DatasetRow, job.dataset_id)
        if row is None or dataset is None:
            raise LeaseLost
        plan = JobSpec.from_json(job.plan)
        trainee = Trainee(slot, plan, Definition.from_json(row.spec), job=job, dataset=dataset, on_step=lease.check)
        weights = unless_lost(slot.store, row.weights)
        try:
            if weights is None:
                raise InputError("its weights are lost")
            result = _measured(
                trainee, _opened(trainee, weights, plan.evaluators[lease.task.shard].runtime, lease), job.task or ""
            )
        except Exception as error:  # whatever the device cannot do is its answer
            result = {"error": in_words(error)}
        with lease.commit() as (tx, held):
            assert held.job is not None
            evaluations.record(tx, held.job, held.task, host=socket.gethostname(), **result)
            jobs.succeed_if_done(tx, held.job)


def _opened(trainee: Trainee, weights: bytes, runtime: str, lease: Lease) -> list[Run]:
    torch.set_num_threads(1)
    member, encoders = described(trainee.definition), [fold.encoder for fold in trainee.data.folds]
    if runtime == "torch":
        files = backbones([Candidate(trainee.definition, 0, weights, backbone=trainee.backbone())])
        return Opener(files, encoders, on_step=lease.check).open(member, weights)
    from keirin.model.export.runtime import open_in_onnx_runtime

    return open_in_onnx_runtime(member, weights, encoders)


def _measured(trainee: Trainee, runs: list[Run], task: str) -> dict[str, object]:
    folds = trainee.data.folds
    parts = [fold.encoder.predictions(run(dict(fold.validation.inputs))) for run, fold in zip(runs, folds, strict=True)]
    scores, _ = Validator(trainee.plan, trainee.data, task=task, classes=trainee.classes).figures(np.concatenate(parts))
    if trainee.plan.metric not in scores:
        raise InputError("its predictions are not finite")
    rows = [first_rows(fold.validation.inputs, 1) for fold in folds]

    def predict_one_row() -> None:
        shared = dict(rows[0])  # so that a frozen backbone runs once, as it does in a model
        for run, row in zip(runs, rows, strict=True):
            run(shared if "images" in row else row)

    return {"latency": latency(predict_one_row), "score": scores[trainee.plan.metric]}
