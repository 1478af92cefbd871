"""The speed benchmarks' own logic. Nothing here is timed."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.speed import chunks, environments, gpu, rounds, synthetic
from benchmarks.speed.accounting import account
from benchmarks.speed.peers.loops import TunedLoop, auc, build
from benchmarks.speed.peers.race import RACES, RATES
from benchmarks.speed.peers.reading import Data, Part
from benchmarks.speed.specs import spec_of
from keirin.families import load_family
from keirin.spec.schemas import load_spec


def chunk(name, worker, started, ended, from_epoch=0):
    epochs = {"from_epoch": from_epoch, "to_epoch": from_epoch + 1}
    return {"name": name, "worker": worker, "started": started, "ended": ended, **epochs}


def epoch(training):
    return {"forward": training / 2, "backward": training / 2, "validation": 0.25, "checkpoint": 0.125}


# Worker 1 waits for worker 2's commit at 6, and claims the promoted definition half a second later.
OBSERVED = {
    "chunks": [chunk("a", 1, 1, 3), chunk("b", 2, 2, 6), chunk("a", 1, 6.5, 8, from_epoch=1)],
    "phases": {"a": [epoch(1), epoch(1)], "b": [epoch(3)]},
}


def random_data(race):
    shape = (6 + sum(synthetic.N_CODES),) if race.kind == "table" else (1, 28, 28)
    n_classes, generator = 2 if race.kind == "table" else 10, torch.Generator().manual_seed(0)
    part = Part(torch.randn(32, *shape, generator=generator), torch.arange(32) % n_classes)
    return Data(part, part, part, n_classes)


def test_a_wait_is_idle_until_the_commit_that_ends_it_and_queue_after():
    assert account(**OBSERVED, n_workers=2, is_warm=False) == {
        "before the first chunk": 1.5,
        "warming up": 0.625,
        "training": 2.5,
        "validation": 0.375,
        "checkpoints": 0.1875,
        "queue": (0.5 + 0.125) / 2,
        "idle at rungs": 3 / 2,
        "idle beside the last survivor": 2 / 2,
    }


@pytest.mark.parametrize(("n_workers", "is_warm"), [(2, True), (3, False)])
def test_the_uses_add_up_to_the_race_even_if_a_worker_gets_no_chunk(n_workers, is_warm):
    assert sum(account(**OBSERVED, n_workers=n_workers, is_warm=is_warm).values()) == pytest.approx(8)


def test_a_chunks_cost_counts_the_gaps_between_chunks():
    figures = chunks.figures(OBSERVED, 2)
    assert figures["further ms"] == pytest.approx(1000 * (7 + 4 - 5.75) / 3)
    assert figures["training share"] == 5 / 16


def test_contenders_alternate_and_each_result_is_printed_as_it_comes(capsys):
    def contender(number):
        return {"seconds": number, "printed before": len(capsys.readouterr().err.splitlines())}

    order = []
    contenders = {name: lambda number, name=name: order.append(name) or contender(number) for name in "ab"}
    results = rounds.take_turns("race", contenders, 3)
    assert "".join(order) == "abbaab"
    assert rounds.column(results["b"], "seconds") == [0, 1, 2]
    assert rounds.column(results["b"], "printed before") == [1, 1, 1]


def test_a_ratio_is_taken_within_each_round():
    ours, base = ([{"seconds": s} for s in seconds] for seconds in ((2, 30, 12), (1, 10, 12)))
    assert rounds.ratio(ours, base) == "2.00 (1.00 to 3.00)"


def test_a_contender_that_fails_stops_the_run_with_its_last_words(tmp_path):
    with pytest.raises(SystemExit, match="exited with 1:\nno data"):
        rounds.timed([sys.executable, "-c", "raise SystemExit('no data')"], env={}, cwd=tmp_path)


def test_no_contender_inherits_a_server_or_a_ban_on_bytecode_and_no_peer_keirins_path(tmp_path, monkeypatch):
    for name in ("KEIRIN_URL", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"):
        monkeypatch.setenv(name, "given")
    peer, keirin = environments.peer_variables(tmp_path), environments.keirin_variables(tmp_path)
    assert "given" not in peer.values()
    assert [name for name, value in keirin.items() if value == "given"] == ["PYTHONPATH"]


@pytest.mark.parametrize(("title", "n_nets", "stops"), [("adult", 27, [1, 3, 9, 27]), ("fashion-mnist", 9, [1, 3, 9])])
def test_keirin_and_the_peers_race_the_same_nets(title, n_nets, stops):
    race, data = RACES[title], random_data(RACES[title])
    assert (len(race.nets), race.stops) == (n_nets, stops)
    assert list(replace(race, seed=1).nets) != list(race.nets)
    encoder = synthetic.random_fold(race, 4).encoder
    for definition in load_spec({"dataset": "-", **spec_of(race)}).definitions:
        ours = load_family(definition.family).new_net(definition.params, encoder.shape_for(race.kind))
        theirs = build(race, definition.name, data)
        assert [p.shape for p in ours.parameters()] == [p.shape for p in theirs.parameters()]
        training = definition.training
        assert (training.weight_decay, training.warmup, training.crop, training.flip, training.cutout) == (0,) * 5


def test_the_tuned_loop_takes_the_steps_of_adam():
    race, name = RACES["adult"], f"64x64-{RATES[-1]}"
    data = random_data(race)
    loop, net = TunedLoop(race, name, data), build(race, name, data)
    state = {p: (torch.zeros_like(p), torch.zeros_like(p)) for p in net.parameters()}
    for step in (1, 2, 3):  # of one batch each
        loop.train_epoch(data.train)
        net.zero_grad()
        torch.nn.functional.cross_entropy(net(data.train.inputs), data.train.labels).backward()
        for p, (mean, square) in state.items():
            mean.lerp_(p.grad, 0.1)
            square.lerp_(p.grad**2, 0.001)
            p.data -= RATES[-1] * mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)).sqrt() + 1e-8)
    torch.testing.assert_close(list(loop.net.parameters()), list(net.parameters()), atol=1e-4, rtol=0)


def test_the_peers_auc_counts_a_tie_as_a_half():
    assert auc(np.array([0.1, 0.5, 0.5, 0.9]), np.array([0, 0, 1, 1])) == 3.5 / 4


@pytest.mark.parametrize(("answer", "share"), [("37", 0.37), ("[N/A]", None), (None, None)])
def test_the_busy_share_is_unknown_unless_the_driver_gives_a_number(answer, share, tmp_path, monkeypatch):
    if answer:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu.busy_share("GPU-0") == share
