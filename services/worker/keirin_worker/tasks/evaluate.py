"""evaluate_finalist: measures a finalist's latency and validation score in one runtime, on this worker's CPU."""

import socket

import numpy as np
import torch

from keirin.data.encoding.raw_inputs import first_rows
from keirin.errors import InputError
from keirin.learning.latency import latency
from keirin.model.members import Opener
from keirin.plugins.learner import Predict
from keirin.store import evaluations, jobs
from keirin.store.tables import DatasetRow, DefinitionRow
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.validator import Validator
from keirin_worker.packing.pack import Contender
from keirin_worker.runtime.errors import in_words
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
        factory = LearnerFactory(slot, job.plan, row.spec, job=job, dataset=dataset, on_step=lease.check)
        weights, runtime = slot.store.blobs.get_unless_lost(row.weights), job.plan.evaluators[lease.task.shard].runtime
        try:
            if weights is None:
                raise InputError("its weights are lost")
            result = _measured(factory.setup, _opened(factory, weights, runtime))
        except Exception as error:  # whatever the device cannot do is its answer
            result = {"error": in_words(error)}
        with lease.commit() as (tx, held):
            assert held.job is not None
            evaluations.record(tx, held.job, held.task, host=socket.gethostname(), **result)
            jobs.succeed_if_done(tx, held.job)


def _opened(factory: LearnerFactory, weights: bytes, runtime: str) -> list[Predict]:
    torch.set_num_threads(1)
    setup, finalist = factory.setup, Contender.of(factory, 0, weights)
    encoders = [fold.encoder for fold in setup.data.folds]
    if runtime == "torch":
        return list(Opener(finalist.files, encoders, setup.target, on_step=setup.on_step).open(finalist.member))
    from keirin.model.export.runtime import open_in_onnx_runtime

    return open_in_onnx_runtime(finalist.member, weights, encoders, setup.target)


def _measured(setup: Setup, runs: list[Predict]) -> dict[str, object]:
    folds = setup.data.folds
    parts = [run(dict(fold.validation.inputs)) for run, fold in zip(runs, folds, strict=True)]
    scores, _ = Validator(setup.plan, setup.data, setup.target).figures(np.concatenate(parts))
    if setup.plan.metric not in scores:
        raise InputError("its predictions are not finite")
    # A model remembers the features of a column's cell, so those are not part of its latency here.
    rows = [first_rows(fold.validation.inputs, 1) for fold in folds]

    def predict_one_row() -> None:
        shared = dict(rows[0])  # so that a frozen backbone runs once, as it does in a model
        for run, row in zip(runs, rows, strict=True):
            run(shared if "images" in row else row)

    return {"latency": latency(predict_one_row), "score": scores[setup.plan.metric]}
