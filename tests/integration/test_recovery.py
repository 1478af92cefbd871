"""What training can make again is made again, and what depends on the machine is said to."""

import pytest
import torch
from sqlalchemy import select

from keirin.broker import FINALIZE_JOB, TRAIN_CHUNK
from keirin.families.mlp.net import MlpNet
from keirin.store.tables import DefinitionRow
from keirin_worker.standings import standings_of
from keirin_worker.training import devices
from tests.support.samples import definition, small_spec, varied_definitions

SPEC = {
    "definitions": [*varied_definitions()[:3], definition("sharded", shards=2)],
    "race": {"policy": "none", "max_epochs": 4, "epochs_per_chunk": 1},
}


def keys(stack, path, column):
    with stack.store.read() as tx:
        return tx.scalars(
            select(column).where(DefinitionRow.job_id == stack.get(path)["id"], column.is_not(None))
        ).all()


def outcome(stack, spec):
    return stack.outcome(f"/v1/jobs/{stack.race(spec)['id']}")


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
def test_lost_checkpoints_and_weights_are_trained_again_and_no_epoch_counts_twice(api, home, damage):
    expected, path = outcome(api, SPEC), api.submit(SPEC)
    api.run(until=lambda: api.get(path)["epochs_trained"] >= 9)
    checkpoints = keys(api, path, DefinitionRow.checkpoint)
    assert len(checkpoints) == 4
    for key in checkpoints:
        damage(home / "blobs" / key)
    packing = api.take(FINALIZE_JOB)
    for key in keys(api, path, DefinitionRow.weights):
        damage(home / "blobs" / key)
    api.deliver(FINALIZE_JOB, packing)
    assert api.outcome(path) == expected


def test_a_scheduler_that_forgets_everything_decides_the_same(stack):
    spec = {"definitions": varied_definitions(), "race": {"max_epochs": 5}, "keep": 2}
    expected, path = outcome(stack, spec), stack.submit(spec)
    stack.run(until=standings_of.cache_clear)
    assert stack.outcome(path) == expected


def test_weights_that_can_never_be_kept_go_during_the_race(api):
    path, most = api.submit(small_spec(12, policy="none", max_epochs=1) | {"keep": 2}), 0
    while api.messages:
        api.deliver(*api.messages.pop(0))
        most = max(most, len(keys(api, path, DefinitionRow.weights)))
    assert most <= 5
    best_first = sorted(api.definitions(path).values(), key=lambda d: -d["score"])
    assert [d["kept"] for d in best_first] == [True] * 2 + [False] * 10


def test_a_new_job_gets_the_next_free_worker_whatever_is_queued(stack):
    huge = stack.submit(small_spec(30))
    stack.run(until=lambda: stack.get(huge)["epochs_trained"] == 2)
    in_broker = [message for message in stack.messages if message[0] == TRAIN_CHUNK]
    stack.messages[:] = [message for message in stack.messages if message not in in_broker]
    small = stack.submit(small_spec(1, max_epochs=3, epochs_per_chunk=1))
    while others := [message for message in stack.messages if message[0] != TRAIN_CHUNK]:
        stack.messages.remove(others[0])
        stack.deliver(*others[0])
    stack.messages[:0] = in_broker
    stack.run(until=lambda: stack.get(small)["epochs_trained"])
    assert (len(in_broker), stack.get(huge)["epochs_trained"]) == (2, 2)
    stack.run(until=lambda: stack.get(small)["status"] == "succeeded")
    assert stack.get(huge)["epochs_trained"] < 15


def memory_for(monkeypatch, n_rows):
    forward = MlpNet.forward

    def limited(net, numeric, categorical):
        if len(numeric) > n_rows and net.layers[0].out_features == 99:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return forward(net, numeric, categorical)

    monkeypatch.setattr(MlpNet, "forward", limited)


def test_out_of_memory_splits_the_batch_and_learns_the_same(api, monkeypatch):
    spec = {
        "definitions": [definition("large", [99]), definition("small")],
        "race": {"max_epochs": 3, "policy": "none"},
    }
    roomy = api.race(spec)
    memory_for(monkeypatch, 10)
    path = api.submit(spec)
    packing = api.take(FINALIZE_JOB)
    monkeypatch.undo()
    api.deliver(FINALIZE_JOB, packing)
    tight = api.get(path)
    curves = [[epoch["train_loss"] for epoch in api.definitions(job)["large"]["curve"]] for job in (roomy, tight)]
    assert curves[1] == pytest.approx(curves[0], abs=1e-5) and len(curves[1]) == 3
    assert (roomy["reproducible"], tight["reproducible_reason"]) == (True, "large ran out of memory")


def test_a_definition_that_fits_no_batch_fails_alone(api, monkeypatch):
    memory_for(monkeypatch, 1)
    job = api.race({"definitions": [definition("large", [99]), definition("small")], "race": {"max_epochs": 2}})
    assert api.definitions(job)["large"]["reason"] == "failed in epoch 1: out of memory"
    assert (job["winner"]["name"], job["reproducible"]) == ("small", False)


def test_the_first_worker_settles_the_precision_and_other_hardware_is_owned_up_to(api, monkeypatch):
    plain, asked = api.race(), api.race(small_spec() | {"precision": "bf16"})
    assert plain["spec"]["precision"] == devices.best_precision(api.slot.device)
    assert asked["winner"]["test"]["auc"] == pytest.approx(plain["winner"]["test"]["auc"], abs=0.02)
    path = api.submit()
    with monkeypatch.context() as patch:
        patch.setattr(devices, "kind_of", lambda _: "a GPU")
        patch.setattr(devices, "best_precision", lambda _: "bf16")
        api.deliver(TRAIN_CHUNK, api.take(TRAIN_CHUNK))
    api.run()
    mixed = api.get(path)
    assert (mixed["spec"]["precision"], mixed["winner"]) == ("bf16", asked["winner"])
    assert mixed["reproducible_reason"].startswith("it ran on both a GPU and ")
