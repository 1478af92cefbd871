"""On few rows, the Brier score chooses in place of accuracy."""

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from keirin.metrics.scoring import Scorer
from keirin.targets import target_of
from tests.support import samples

PORTFOLIO = {"families": ["trees"], "race": {"max_epochs": 2}, "refit": False}


def test_the_brier_score_is_that_of_scikit_learn():
    random = np.random.RandomState(0)
    truth, predicted, weights = random.randint(3, size=50), random.dirichlet([1, 1, 1], 50), random.rand(50)
    scorer = Scorer(truth.astype(float), target_of("multiclass", "abc"), weights)
    assert scorer.brier(predicted) == pytest.approx(brier_score_loss(truth, predicted, sample_weight=weights))


def test_it_chooses_epochs_and_the_winner_while_scores_stay_accuracies(stack):
    spec = {"definitions": [samples.definition(f"net-{i}", lr=0.1 / 2**i) for i in range(5)], "refit": False}
    dataset, race = stack.dataset(samples.frame("multiclass", 150)), {"max_epochs": 8, "policy": "none"}
    smooth, plain = (stack.race_on(dataset, **spec, race=race, smooth=asked) for asked in (True, None))
    ours, theirs = stack.definitions(smooth), stack.definitions(plain)
    assert smooth["winner"]["name"] == max(ours, key=lambda name: ours[name]["merit"])
    assert [one["best_epoch"] for one in ours.values()] != [one["best_epoch"] for one in theirs.values()]
    for one in ours.values():
        assert one["score"] == one["curve"][one["best_epoch"] - 1]["validation"]["accuracy"]
        assert -2 < one["merit"] < 0
    assert all(one["merit"] == one["score"] for one in theirs.values())


@pytest.mark.parametrize(
    ("task", "spec", "is_smooth"),
    [
        ("multiclass", {}, True),
        ("binary", {"metric": "accuracy"}, True),
        ("binary", {}, False),
        ("multiclass", {"smooth": False}, False),
        ("multiclass", {"race": {"max_epochs": 2, "stop_at": 0.99}}, False),
    ],
)
def test_it_is_the_default_where_the_portfolio_races_by_accuracy(stack, task, spec, is_smooth):
    location = stack.submit(PORTFOLIO | spec, samples.frame(task, 100))
    stack.run(until=lambda: stack.get(location)["spec"])
    assert stack.get(location)["spec"]["smooth"] is is_smooth


def test_a_regression_has_no_brier_score(stack):
    assert stack.refusal(stack.dataset(samples.frame("regression")), smooth=True).startswith("smooth: It suits neither")
