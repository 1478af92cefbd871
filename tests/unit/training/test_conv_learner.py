"""The learner's guarantees, for a convolutional net."""

import numpy as np
import pytest

from tests.support.encoded import image_setup, new_learner

LAYERS = [{"type": "conv", "channels": 8}, "max_pool", "batch_norm", "relu"]
NARROW = {"name": "narrow", "family": "layers", "params": {"layers": LAYERS}, "training": {"batch_size": 64}}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_neither_chunks_nor_debug_change_a_bit(precision):
    setup = image_setup(NARROW, precision)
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
