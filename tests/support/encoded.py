"""Encoded datasets and rows, as tests compare them and train on them."""

import tempfile
from pathlib import Path

from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.encoding.transform import encode_parts
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.planning.planner import plan_job
from keirin.spec.schemas import load_spec
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.setup import Setup
from tests.support import samples


def encode(encoder, cells):
    return encode_parts([(encoder, None)], cells)[0]


def stored_bytes(dataset):
    with tempfile.NamedTemporaryFile() as file:
        dataset.save(Path(file.name))
        return file.read()


def reopened(dataset):
    with tempfile.NamedTemporaryFile() as file:
        dataset.save(Path(file.name))
        return EncodedDataset.open(file)


def planned_setup(folder, definition, task="binary", device="cpu"):
    """The definition on one fold of a made-up table, in a race of eight epochs."""
    table = read_table(samples.csv_file(folder, task))
    options = DatasetOptions(folds=1, task=task)
    dataset = prepare(table, describe(table, options), options)
    spec = load_spec({"dataset": "-", "definitions": [definition], "race": {"max_epochs": 8}})
    plan, (planned,) = plan_job(spec, dataset.profile, dataset.parts)
    return Setup(planned, plan, dataset.encoded, plan.target(dataset.profile), device)


def new_learner(setup, **context):
    """As a chunk has it: it counts its epochs, and its weights and checkpoints are bytes."""
    definition, fold = setup.definition, setup.fold(0)
    learner = setup.family.learner(definition, fold, setup.context(**context))
    return FoldedLearner([learner], [fold], loss=definition.training.loss)


def familys_own(learner):
    (own,) = learner._learners
    return own


def train(learner, n_epochs):
    return [learner.train_epoch() for _ in range(n_epochs)]
