"""The learner's guarantees, for a net whose batches are interleaved."""

from dataclasses import replace

import numpy as np
import pytest

from keirin.data.encoding.dataset import EncodedDataset, Fold
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import IMAGES, Images
from keirin.nets.feeds import CPU
from keirin.nets.training.learner import NetLearner
from keirin.nets.training.resident import ResidentDataset
from keirin.plugins import ImageShape, Part
from keirin.spec.schemas import load_spec

LAYERS = [{"type": "conv", "channels": 8}, "max_pool", "batch_norm", "relu"]


def new_learner(**options):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(256, 11, 10, 1), dtype=np.uint8)
    part = Part({IMAGES: Images.of(pixels)}, random.integers(3, size=256).astype(np.float64))
    shape = ImageShape(height=11, width=10, channels=1, mean=(0.5,), std=(0.3,), d_out=3)
    data = ResidentDataset(EncodedDataset((Fold(Encoder(n_classes=3, image=shape), part, part),)), CPU).folds[0]
    given = {"name": "narrow", "family": "layers", "params": {"layers": LAYERS}, "training": {"batch_size": 64}}
    (definition,) = load_spec({"dataset": "random", "definitions": [given]}).definitions
    training = replace(definition.training, loss="cross_entropy", epochs=2, class_weights="none")
    return NetLearner(replace(definition, training=training), data, seed=0, **options)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_neither_chunks_nor_debug_change_a_bit(precision):
    whole, resumed = new_learner(precision=precision), new_learner(precision=precision)
    watched = new_learner(precision=precision, debug=True)
    for learner in (whole, watched):
        learner.train_epoch(lambda: None)
    kinds = [node["kind"] for node in watched.observed.trace["graph"]]
    assert kinds == ["Input", "Conv2d", "MaxPool2d", "BatchNorm2d", "ReLU", "Linear"]
    resumed.restore(whole.checkpoint())
    for learner in (whole, watched, resumed):
        learner.train_epoch(lambda: None)
    assert whole.weights() == watched.weights() == resumed.weights()
    assert np.array_equal(whole.predict_validation(), watched.predict_validation())
