"""The learner's guarantees, for a convolutional net."""

from dataclasses import replace

import numpy as np
import pytest

from keirin.data.encoding.dataset import EncodedDataset, EncodedFold
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import IMAGES, Images
from keirin.planning.plan import Plan
from keirin.plugins import Definition, ImageShape, Part
from keirin.plugins.definition import Training
from keirin.spec.schemas import load_spec
from keirin.targets import target_of
from keirin_worker.chunks.setup import Setup
from tests.support.encoded import new_learner

LAYERS = [{"type": "conv", "channels": 8}, "max_pool", "batch_norm", "relu"]


def image_setup(precision):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(256, 11, 10, 1), dtype=np.uint8)
    part = Part({IMAGES: Images.of(pixels)}, random.integers(3, size=256).astype(np.float64))
    shape = ImageShape(height=11, width=10, channels=1, mean=(0.5,), std=(0.3,), d_out=3)
    data = EncodedDataset((EncodedFold(Encoder(n_classes=3, image=shape), part, part),))
    given = {"name": "narrow", "family": "layers", "params": {"layers": LAYERS}, "training": {"batch_size": 64}}
    (definition,) = load_spec({"dataset": "random", "definitions": [given]}).definitions
    training = Training(**vars(replace(definition.training, loss="cross_entropy", epochs=2, class_weights="none")))
    planned = Definition(**vars(definition) | {"training": training}, last_epoch=2)
    plan = Plan(dataset="random", metric="accuracy", tune_threshold=False, precision=precision)
    return Setup(planned, plan, data, target_of("multiclass", "abc"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_neither_chunks_nor_debug_change_a_bit(precision):
    setup = image_setup(precision)
    whole, resumed, watched = new_learner(setup), new_learner(setup), new_learner(setup, debug=True)
    for learner in (whole, watched):
        learner.train_epoch()
    kinds = [node["kind"] for node in watched.observed.trace["graph"]]
    assert kinds == ["Input", "Conv2d", "MaxPool2d", "BatchNorm2d", "ReLU", "Linear"]
    resumed.restore(whole.checkpoint())
    for learner in (whole, watched, resumed):
        learner.train_epoch()
    assert whole.weights() == watched.weights() == resumed.weights()
    assert np.array_equal(whole.predict_validation(), watched.predict_validation())
