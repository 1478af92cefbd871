"""Trains one recipe on one problem as a worker would, in this process, and keeps its predictions and its cost."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.portfolio.problems import Problem
from keirin.metrics.scoring import Values
from keirin.model.manifest import Member
from keirin.model.members import Opener
from keirin.planning.planner import plan_job
from keirin.plugins.definition import DefinitionSpec
from keirin.spec.records import JobSpec
from keirin_worker.chunks.family_trainer import FamilyTrainer
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.run import Chunk, Outcome, run_chunk
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.validator import Validator

_MOST_SECONDS = 12  # after which a trial counts as it stands


@dataclass(frozen=True)
class Trial:
    validation: Values  # each row by the fold that never saw it
    test: Values  # the mean of all folds
    merits: list[float]  # by epoch
    seconds: float  # of the processor, so that other work on the machine counts for little


def run_trial(given: DefinitionSpec, problem: Problem) -> Trial:
    torch.set_num_threads(1)
    profile, data = problem.dataset.profile, problem.dataset.encoded
    spec = JobSpec(dataset="", definitions=(given,), smooth=not profile.target.is_regression, precision="fp32")
    plan, (definition,) = plan_job(spec, profile, problem.dataset.parts)
    setup = Setup(definition, plan, data, plan.target(profile))
    folds, validator = [setup.fold(n) for n in range(len(data.folds))], Validator(plan, data, setup.target)
    started, outcome = time.process_time(), Outcome()
    learners = [setup.family.learner(definition, fold, setup.context(n)) for n, fold in enumerate(folds)]
    chunk = Chunk(definition=definition, from_epoch=0, to_epoch=definition.last_epoch)
    trainer = FamilyTrainer(FoldedLearner(learners, folds, loss=definition.training.loss), chunk, validator)
    run_chunk(chunk, outcome, lambda: trainer, lambda: time.process_time() - started > _MOST_SECONDS)
    seconds = (time.process_time() - started) * (1 if outcome.ending else definition.last_epoch / len(outcome.epochs))
    if outcome.error:
        raise outcome.error

    best_epoch = max(epoch.number for epoch in outcome.epochs if epoch.is_best)
    member = Member(**definition.settings(), epoch=best_epoch, weight=1.0, weights="weights")
    runs = list(Opener({"weights": outcome.weights}, [fold.encoder for fold in data.folds], setup.target).open(member))
    validation = np.concatenate([run(fold.validation.inputs) for run, fold in zip(runs, data.folds, strict=True)])
    test = np.mean([run(inputs) for run, inputs in zip(runs, problem.test_inputs, strict=True)], axis=0)
    return Trial(validation, test, [epoch.merit for epoch in outcome.epochs], seconds)
