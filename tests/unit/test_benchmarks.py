"""The replay, on curves small enough to race on paper, and the worker that trains nothing."""

import gzip

import pytest
from click.testing import CliRunner

from benchmarks import no_op_worker
from benchmarks.pruning import main, read_curves, replay, thinned
from keirin.spec.records import Race
from tests.support.encoded import new_learner, planned_setup, train

CURVES = [
    [0.60, 0.70, 0.65, 0.65],  # leads early, and scores its peak
    [0.50, 0.55, 0.80, 0.80],  # 0.10 behind after one epoch, 0.15 after two, ahead after three
    [0.10, 0.20, 0.30, 0.90],  # the best, but only at the very end
]


@pytest.mark.parametrize(
    ("settings", "winner", "n_epochs", "given_up"),
    [
        (Race(policy="none"), 2, 4 + 4 + 4, 0.0),
        (Race(policy="margin", margin=0.5), 2, 4 + 4 + 4, 0.0),
        (Race(policy="margin", margin=0.2), 1, 4 + 4 + 1, 0.1),
        (Race(policy="margin", margin=0.1), 0, 4 + 2 + 1, 0.2),
        (Race(policy="halving", min_epochs=1), 0, 4 + 1 + 1, 0.2),
        (Race(policy="halving", min_epochs=3), 1, 3 + 4 + 3, 0.1),
    ],
)
def test_a_replay_counts_the_epochs_spent_and_the_accuracy_given_up(settings, winner, n_epochs, given_up):
    result = replay(CURVES, settings)
    assert (result.winner, result.share_spent, result.given_up) == (winner, n_epochs / 12, pytest.approx(given_up))


def test_thinning_keeps_the_last_step_and_invents_none():
    assert thinned(range(1, 11), 3) == [3, 6, 10]
    assert thinned(range(1, 4), 27) == [1, 2, 3]


def test_the_command_prints_a_row_for_each_policy(tmp_path):
    lines = ["lr,acc_0,acc_1,acc_2,acc_3,acc_4", *(",".join(map(str, [0.5, 0.01, *curve])) for curve in CURVES)]
    (tmp_path / "toy.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert read_curves(tmp_path / "toy.csv.gz") == CURVES
    output = CliRunner().invoke(main, [str(tmp_path), "--curves", "3", "--races", "2"]).output
    assert "| toy | 4 | none | 100.0% | 0.00 | 0.00 | 100.0% |" in output
    assert "| toy | 4 | margin 0.2 | 75.0% | 10.00 | 10.00 | 0.0% |" in output


@pytest.mark.parametrize(("folder", "message"), [("absent", "does not exist"), (".", "holds no *.csv.gz files")])
def test_the_command_says_when_the_curves_are_absent(tmp_path, folder, message):
    result = CliRunner().invoke(main, [str(tmp_path / folder)])
    assert result.exit_code == 2 and message in result.output


def test_the_no_op_learner_stands_in_for_a_net_and_keeps_its_first_weights(tmp_path, monkeypatch):
    setup = planned_setup(tmp_path, {"params": {"widths": [8]}})
    untrained = new_learner(setup).weights()
    monkeypatch.setattr(no_op_worker.learner, "NetLearner", no_op_worker.NoOpLearner)
    first, second = new_learner(setup), new_learner(setup)
    assert train(first, 1) == [1.0]
    second.restore(first.checkpoint())
    assert train(first, 1) == train(second, 1) and second.weights() == untrained
    assert (first.predict_validation() == second.predict_validation()).all()
