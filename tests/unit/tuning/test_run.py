"""A `Run` that a user makes, with no race."""

import random

import numpy as np
import pytest
import torch

import keirin
from keirin.metrics.parameter_importance import importances
from keirin.tuning.output import MOST_BYTES, Output


def draws(run):
    for _ in run.epochs():
        run.report(python=random.random(), numpy=np.random.rand())
        run.report(torch=torch.rand(1))
    return run.reports


def test_all_chance_follows_the_seed_the_name_and_the_epoch():
    first = draws(keirin.Run({}, name="a", max_epochs=2))
    assert draws(keirin.Run({"x": 1}, name="a", max_epochs=3))[:2] == first
    others = [*first, *draws(keirin.Run(name="b", max_epochs=1)), *draws(keirin.Run(name="a", seed=1, max_epochs=1))]
    assert len({value for figures in others for value in figures.values()}) == 4 * 3


def test_it_counts_from_one_to_the_races_default_and_has_its_own_params():
    run = keirin.Run(params := {"widths": [1]})
    run.params["widths"].append(2)
    assert [epoch for epoch in run.epochs(nothing=None) if not run.report(x=epoch)] == list(range(1, 28))
    assert params == {"widths": [1]}


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda run: list(run.epochs()), "Epoch 1 reported nothing"),
        (lambda run: run.epochs(10), "Give each object a name"),
        (lambda run: run.report({"loss": 1}), "Give each figure a name"),
        (lambda run: run.epochs(sgd=torch.optim.SGD([torch.ones(1)]).state_dict()), "sgd is a copy of an optimiser"),
        (lambda run: (run.epochs(), run.epochs()), "called a second time"),
        (lambda run: run.report(loss=torch.tensor(float("nan"))), "loss is NaN"),
        (lambda run: run.report(loss=float("inf")), "loss is infinite"),
        (lambda run: run.report(loss=torch.ones(2)), "loss must be one number, and is of type Tensor"),
        (lambda run: run.report(loss="0.3"), "loss must be one number, and is of type str"),
        (lambda run: run.report(**{f"x{n}": 0 for n in range(101)}), "may report 100 figures"),
    ],
)
def test_a_mistake_is_raised_where_it_is_made(use, message):
    with pytest.raises(keirin.InputError, match=message):
        use(keirin.Run())


def test_output_is_what_a_terminal_would_show_and_keeps_both_ends_of_a_flood():
    output = Output()
    output.add(b"\x1b[31mred\x1b[0m\r\n 10%\r 50%\r100%\n\xff\0\n")
    assert output.take() == "red\n100%\n\ufffd"
    for line in (b"first\n", *[b"x" * 99 + b"\n"] * 5000, b"last"):
        output.add(line)
    text = output.take()
    assert text.startswith("first") and text.endswith("last") and "bytes are left out" in text
    assert len(text) < MOST_BYTES + 100 and output.take() == ""


def scored(merit_of, n=40, seed=0):
    draw = random.Random(seed)
    points = [{"lr": draw.random(), "kind": draw.choice("abc"), "idle": draw.random(), "fixed": 1} for _ in range(n)]
    return sorted(((point, merit_of(point)) for point in points), key=lambda pair: -pair[1])


@pytest.mark.parametrize("seed", range(5))
def test_importance_finds_a_peak_and_a_choice_and_gives_next_to_nothing_to_what_is_idle(seed):
    found = dict(importances(scored(lambda p: -abs(p["lr"] - 0.5) + 0.15 * (p["kind"] == "b"), seed=seed)))
    assert list(found) == ["lr", "kind", "idle"]
    assert found["lr"] > 0.5 and found["kind"] > 0.05 and found["idle"] < 0.04 and sum(found.values()) <= 1


def test_importance_says_nothing_of_too_few_definitions_and_nought_of_equal_scores():
    assert importances(scored(lambda p: p["lr"], n=3)) == []
    assert {share for _, share in importances(scored(lambda _: 1.0))} == {0}
