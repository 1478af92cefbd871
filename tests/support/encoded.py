"""Encoded datasets and rows, as tests compare them and train on them."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from keirin.data.encoding.dataset import EncodedDataset, EncodedFold
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import IMAGES, Images
from keirin.data.encoding.transform import encode_parts
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.families import load_family
from keirin.planning.plan import Plan
from keirin.planning.planner import plan_job
from keirin.plugins import Definition, ImageShape, Part
from keirin.plugins.definition import Training
from keirin.spec.schemas import load_spec
from keirin.targets import target_of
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


def planned_setup(folder, definition, task="binary", device="cpu", folds=1):
    """The definition on a made-up table, in a race of eight epochs."""
    table = read_table(samples.csv_file(folder, task))
    options = DatasetOptions(folds=folds, task=task)
    dataset = prepare(table, describe(table, options), options)
    spec = load_spec({"dataset": "-", "definitions": [definition], "race": {"max_epochs": 8}})
    plan, (planned,) = plan_job(spec, dataset.profile, dataset.parts)
    return Setup(planned, plan, dataset.encoded, plan.target(dataset.profile), device)


def image_setup(given, precision="fp32"):
    """The definition on small images of noise, in a race of four epochs."""
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(256, 11, 10, 1), dtype=np.uint8)
    part = Part({IMAGES: Images.of(pixels)}, random.integers(3, size=256).astype(np.float64))
    shape = ImageShape(height=11, width=10, channels=1, mean=(0.5,), std=(0.3,), d_out=3)
    data = EncodedDataset((EncodedFold(Encoder(n_classes=3, image=shape), part, part),))
    (definition,) = load_spec({"dataset": "random", "definitions": [given]}).definitions
    training = Training(**vars(replace(definition.training, loss="cross_entropy", epochs=4, class_weights="none")))
    params = load_family(definition.family).settle(definition.params, shape)
    planned = Definition(**vars(definition) | {"training": training, "params": params}, last_epoch=4)
    plan = Plan(dataset="random", metric="accuracy", tune_threshold=False, precision=precision)
    return Setup(planned, plan, data, target_of("multiclass", "abc"))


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
