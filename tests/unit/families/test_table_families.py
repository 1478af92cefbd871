"""RealMLP, the linear model, and the two families that hold their rows."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge

from keirin.metrics.scoring import Scorer
from keirin.model.manifest import Member
from keirin.model.members import Opener
from keirin.plugins import Part
from tests.support.encoded import familys_own, new_learner, planned_setup, train

FAMILIES = {
    "realmlp": {"params": {"widths": [16, 16]}, "training": {"batch_size": 32, "epochs": 3}},
    "linear": {"params": {"l2": 3}},
    "gaussian_process": {"params": {"steps": 8, "cell_rows": 128}},
    "neighbours": {"params": {"steps": 8}},
}
each_family = pytest.mark.parametrize("family", FAMILIES)
each_task = pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])


def packed(setup, learner):
    member = Member(**setup.definition.settings(), epoch=learner.epoch, weight=1.0, weights="file")
    (predict,) = Opener({"file": learner.weights()}, [setup.data.folds[0].encoder], setup.target).open(member)
    return predict


@each_family
@each_task
def test_it_learns_the_same_in_any_chunks_and_its_model_predicts_what_it_validated(tmp_path, family, task):
    setup = planned_setup(tmp_path, {"family": family, **FAMILIES[family]}, task)
    whole, first, second = new_learner(setup), new_learner(setup), new_learner(setup)
    train(whole, 3)
    train(first, 1)
    second.restore(first.checkpoint())
    train(second, 2)
    assert second.weights() == whole.weights()

    predicted, inputs, predict = whole.predict_validation(), setup.fold(0).validation.inputs, packed(setup, whole)
    assert predict(inputs) == pytest.approx(predicted, rel=1e-4, abs=1e-4)
    assert predict({name: rows[3:4] for name, rows in inputs.items()}) == pytest.approx(predicted[3:4], 1e-4, 1e-4)
    metric, least = {"binary": ("auc", 0.88), "multiclass": ("accuracy", 0.6), "regression": ("r2", 0.6)}[task]
    assert Scorer(setup.data.validation.labels, setup.target).value(metric, predicted) > least


@pytest.mark.parametrize("family", ["linear", "gaussian_process", "neighbours"])
def test_rows_that_weigh_nothing_teach_nothing(tmp_path, family):
    setup = planned_setup(tmp_path, {"family": family, **FAMILIES[family]}, "regression")
    fold, answers = setup.fold(0), []
    weights = (np.arange(len(fold.train.labels)) % 2).astype(float)
    for shift in (0, 500):
        part = Part(fold.train.inputs, fold.train.labels + shift * (weights == 0), weights)
        learner = setup.family.learner(setup.definition, replace(fold, train=part), setup.context())
        learner.train_epoch(1)
        answers.append(learner.validate())
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize(("task", "reference"), [("regression", Ridge(5.0)), ("multiclass", LogisticRegression(C=0.2))])
def test_the_linear_model_is_that_of_scikit_learn(tmp_path, task, reference):
    setup = planned_setup(tmp_path, {"family": "linear", "params": {"l2": 5, "l2_factor": 1}}, task)
    learner, fold = new_learner(setup), setup.fold(0)
    train(learner, 4)
    known, unknown = (
        familys_own(learner)._net.columns(*(torch.tensor(part.inputs[name]) for name in ("numeric", "categorical")))
        for part in (fold.train, fold.validation)
    )
    reference.fit(known.numpy(), fold.train.labels)
    expected = (reference.predict if task == "regression" else reference.predict_proba)(unknown.numpy())
    assert learner.predict_validation() == pytest.approx(expected, rel=1e-3, abs=5e-3)


@pytest.mark.parametrize("activation", ["mish", "selu"])
@each_task
def test_realmlps_own_gradients_are_those_of_autograd(tmp_path, activation, task):
    params = {"widths": [8, 6], "activation": activation, "dropout": 0.0}
    learner = new_learner(planned_setup(tmp_path, {"family": "realmlp", "params": params}, task))
    train(learner, 1)
    own, found = familys_own(learner), []
    own._net.train()
    for differentiate in (own._gradients.set, own._gradients.add):
        own._net.zero_grad()
        differentiate(torch.arange(40), 1.0)
        found.append({name: parameter.grad.clone() for name, parameter in own._net.named_parameters()})
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-6)
