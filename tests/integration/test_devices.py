"""`devices: N` on gloo, with real processes for the ranks."""

import io
import zipfile

import numpy as np
import psutil
import pytest
import torch

from keirin import tensorfile
from keirin.runtime.broker import TRAIN_CHUNK
from keirin.settings import Settings
from keirin_worker.runtime import sweeper
from tests.support import samples
from tests.support.inline import Inline
from tests.support.samples import definition

NOISY = {"params": {"widths": [24], "dropout": 0.2, "batch_norm": True}}
TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="fewer than two CUDA devices")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=TWO_GPUS)])
def stack(request, tmp_path_factory):
    inline = Inline(Settings(home=tmp_path_factory.mktemp("home"), sweep_seconds=1e-6, device=request.param))
    yield inline
    inline.slot.ranks.stop()
    assert ranks() == []


def ranks():
    return [child for child in psutil.Process().children() if "keirin_worker.chunks.rank_process" in child.cmdline()]


def spec(net, **race):
    return {"definitions": [net], "race": {"max_epochs": 3, **race}, "precision": "fp32"}


def weights(stack, job):
    archive = zipfile.ZipFile(io.BytesIO(stack.http.get(f"/v1/models/{job['model']}/download").data))
    return tensorfile.loads("weights", archive.read("weights.safetensors"))[0]


@pytest.mark.parametrize(
    "training",
    [
        {},
        {"batch_size": 127},  # halves of unequal size, and a last batch too small to share
        {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "clip_norm": 0.5},
        {"shards": 2},
    ],
    ids=str,
)
def test_two_devices_match_one_process_with_the_same_total_batch(stack, training):
    one, two = (stack.race(spec(definition("net", (32, 16), devices=n, **training))) for n in (1, 2))
    alone, shared = weights(stack, one), weights(stack, two)
    print("largest difference:", max(np.abs(alone[name] - shared[name]).max() for name in alone))
    for name in alone:
        np.testing.assert_allclose(shared[name], alone[name], rtol=0, atol=1e-5)
    losses = [[epoch["train_loss"] for epoch in stack.definitions(job)["net"]["curve"]] for job in (one, two)]
    assert losses[1] == pytest.approx(losses[0], abs=1e-5)


def test_folds_shards_and_devices_combine(stack):
    one, two = (stack.race(spec(definition("net", devices=n, shards=2)), folds=2) for n in (1, 2))
    assert two["winner"]["validation"] == pytest.approx(one["winner"]["validation"], abs=1e-4)


def test_the_ranks_outlive_chunks_jobs_and_datasets_and_listen_on_loopback_only(stack):
    net = definition("net", devices=2) | NOISY
    whole = stack.race(spec(net, epochs_per_chunk=3))
    processes = ranks()
    assert stack.race(spec(net), samples.frame("regression"))["status"] == "succeeded"
    chunked = stack.race(spec(net, epochs_per_chunk=1))
    assert chunked["winner"] == whole["winner"]
    assert len(processes) == 2 and ranks() == processes
    assert {link.laddr.ip for process in processes for link in process.net_connections()} <= {"127.0.0.1", "::1"}


def test_a_rank_that_dies_costs_one_try_and_changes_nothing(stack):
    racing = spec(definition("net", devices=2) | NOISY, epochs_per_chunk=1)
    expected = stack.outcome(f"/v1/jobs/{stack.race(racing)['id']}")
    path = stack.submit(racing)
    stack.deliver(TRAIN_CHUNK, stack.take(TRAIN_CHUNK))
    ranks()[1].kill()
    stack.run()
    assert (stack.get(path)["epochs_trained"], ranks()) == (1, [])
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.outcome(path) == expected


def test_divergence_on_the_ranks_is_the_definitions_own_failure(stack):
    job = stack.race(spec(definition("net", devices=2, optimizer="sgd", lr=1e30)))
    assert "diverged in epoch 1" in job["error"]
