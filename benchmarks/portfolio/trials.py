"""Trains one definition on one table as a worker would, in this process, and keeps its predictions and its cost."""

import pickle
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.quality.tables import Table, error_of, write_split
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.transform import encode_parts
from keirin.data.options import DatasetOptions
from keirin.data.prepared import PreparedDataset, prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.metrics.scoring import Values
from keirin.model.calibration import calibrated, fit_calibration
from keirin.model.manifest import Member
from keirin.model.members import Opener
from keirin.planning.planner import plan_job
from keirin.plugins.definition import DefinitionSpec
from keirin.plugins.learner import Inputs
from keirin.spec.records import JobSpec
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.run import Chunk, Outcome, run_chunk
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.validator import Validator

METRICS = {"binary": "auc", "multiclass": "log_loss", "regression": "rmse"}


@dataclass(frozen=True)
class Problem:
    """A split of the quality benchmark. All of its training file trains or validates."""

    dataset: PreparedDataset
    test_inputs: list[Inputs]  # for each fold
    truth: np.ndarray

    def error(self, predicted: Values, part: str) -> float:
        """Of predictions for the part `validation` or `test`."""
        profile, labels = self.dataset.profile, self.dataset.encoded.validation.labels
        if profile.target.is_regression:
            return error_of(profile.task, self.truth if part == "test" else labels, pd.DataFrame(predicted))
        names = np.array(list(profile.classes))
        truth = self.truth if part == "test" else names[labels.astype(int)]
        return error_of(profile.task, truth, pd.DataFrame(predicted, columns=names))


@dataclass(frozen=True)
class Trial:
    validation: Values  # each row by the fold that never saw it
    test: Values  # the mean of all folds
    curve: list[float]  # the job's metric on the validation part, by epoch
    best_epoch: int
    seconds: float  # of the processor, so that other work on the machine counts for little


def problem_of(table: Table, source: Path, split: int, cache: Path) -> Problem:
    if not (path := cache / f"{table.name}-{split}.pickle").exists():
        with tempfile.TemporaryDirectory() as scratch:
            truth = write_split(table, source, split, Path(scratch))
            options = DatasetOptions(label="label", task=table.task, no_test=True)
            rows = read_table(Path(scratch, "train.csv"))
            dataset = prepare(rows, describe(rows, options), options)
            cells = feature_cells(read_table(Path(scratch, "test.csv"), like=dataset.profile), dataset.profile)
            test_inputs = encode_parts([(fold.encoder, None) for fold in dataset.encoded.folds], cells)
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(Problem(dataset, test_inputs, truth)))
    return pickle.loads(path.read_bytes())


def run_trial(given: DefinitionSpec, problem: Problem) -> Trial:
    torch.set_num_threads(1)
    profile, data = problem.dataset.profile, problem.dataset.encoded
    spec = JobSpec(dataset="", definitions=(given,), metric=METRICS[profile.task], precision="fp32")
    plan, (definition,) = plan_job(spec, profile, problem.dataset.parts)
    setup = Setup(definition, plan, data, plan.target(profile))
    folds, validator = [setup.fold(n) for n in range(len(data.folds))], Validator(plan, data, setup.target)
    started, outcome = time.process_time(), Outcome()
    learners = [setup.family.learner(definition, fold, setup.context(n)) for n, fold in enumerate(folds)]
    chunk = Chunk(definition=definition, from_epoch=0, to_epoch=definition.last_epoch)
    run_chunk(chunk, outcome, partial(FoldedLearner, learners, folds, loss=definition.training.loss), validator, bool)
    seconds = time.process_time() - started
    if outcome.error:
        raise outcome.error

    best_epoch = max(epoch.number for epoch in outcome.epochs if epoch.is_best)
    member = Member(**definition.settings(), epoch=best_epoch, weight=1.0, weights="weights")
    runs = list(Opener({"weights": outcome.weights}, [fold.encoder for fold in data.folds], setup.target).open(member))
    validation = np.concatenate([run(fold.validation.inputs) for run, fold in zip(runs, data.folds, strict=True)])
    test = np.mean([run(inputs) for run, inputs in zip(runs, problem.test_inputs, strict=True)], axis=0)
    if not setup.target.is_regression:
        calibration = fit_calibration(validator.scorer, validation, with_offsets=False)
        validation, test = calibrated(validation, calibration), calibrated(test, calibration)
    return Trial(validation, test, [epoch.validation[plan.metric] for epoch in outcome.epochs], best_epoch, seconds)
