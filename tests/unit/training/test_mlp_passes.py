from copy import deepcopy
from random import Random

import pytest
import torch
from torch.nn.functional import cross_entropy

from keirin import registry
from keirin.families.mlp import first_layer
from keirin.families.mlp.passes import DensePasses
from keirin.nets.devices import claim_device
from keirin.nets.training.plain_losses import LOSSES
from keirin.plugins import TableShape
from tests.support.devices import DEVICES
from tests.support.encoded import familys_own, new_learner, planned_setup, train
from tests.unit.training.test_learner import ENCODINGS


@pytest.fixture(params=["Multiplied", "LookedUp"])
def kind(request, monkeypatch):
    """The first layer that a net gets, however small it is."""
    monkeypatch.setattr("keirin.families.mlp.net._FIXED_COST", 10**18 if request.param == "Multiplied" else -(10**18))
    return getattr(first_layer, request.param)


def random_params(random, activations):
    return {
        "widths": [random.randint(1, 70) for _ in range(random.randint(0, 3))],
        "activation": random.choice(activations),
        "dropout": random.choice([0.0, 0.2]),
        "batch_norm": random.random() < 0.5,
        "numeric_encoding": random.choice(ENCODINGS),
    }


def mlp(params, cardinalities, n_numeric=0, d_out=2):
    edges = ((-1.0, 0.0, 2.0),) * n_numeric
    numbers = {"bin_edges": edges, "tree_edges": edges, "medians": (0.0,) * n_numeric, "spreads": (1.0,) * n_numeric}
    family = registry.families.create("mlp")
    return family.build(family.schema().load(params), TableShape(**numbers, cardinalities=cardinalities, d_out=d_out))


@pytest.mark.parametrize("seed", range(40))
def test_the_passes_give_autograds_gradients(kind, seed):
    random = Random(seed)
    torch.manual_seed(seed)
    # 256 codes are the first that a byte cannot count, and a column of 500 is embedded.
    cardinalities = [(2,), (3, 500, 7), (64,) * 4, (64, 64, 64, 63), (50,) * 9][seed % 5]
    n_numeric, d_out = random.choice([0, 1, 4]), random.choice([2, 3, 40])
    net = mlp(random_params(random, ["relu", "gelu", "silu"]), cardinalities, n_numeric, d_out)
    twin, passes = deepcopy(net), DensePasses(net, 32)
    assert type(passes.first) is kind
    for n_rows in (32, 9, 32):
        codes = torch.stack([torch.randint(n, (n_rows,)) for n in cardinalities], dim=1)
        codes[0] = torch.tensor(cardinalities) - 1
        inputs, targets = (torch.randn(n_rows, n_numeric), codes), torch.randint(d_out, (n_rows,))
        net.zero_grad(), twin.zero_grad()
        with torch.random.fork_rng(devices=[]):
            (expected := cross_entropy(twin(*inputs), targets)).backward()
        loss, gradient = LOSSES["cross_entropy"](passes.forward(passes.first.encode(*inputs)), targets)
        passes.backward(gradient)
        torch.testing.assert_close(loss, expected.detach())
        for ours, theirs in zip(net.parameters(), twin.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-4)
            # The fused optimisers read both as flat memory.
            assert torch.equal(ours.grad.as_strided(ours.shape, ours.stride()), ours.grad)
    torch.testing.assert_close(net.state_dict(), twin.state_dict())
    with torch.inference_mode():
        for n_rows in (32, 1, 0):
            batch = [tensor[:n_rows] for tensor in inputs]
            torch.testing.assert_close(twin.eval()(*batch), twin.layers(twin.columns(*batch)))


def test_weights_are_looked_up_only_where_that_saves_work():
    def chosen(cardinalities, width, batch_size):
        return type(DensePasses(mlp({"widths": [width]}, cardinalities, 3), batch_size).first).__name__

    assert chosen((20,) * 8, 128, 256) == "LookedUp"
    assert chosen((20,) * 8, 16, 32) == chosen((2,) * 80, 128, 256) == chosen((), 128, 256) == "Multiplied"


@pytest.mark.parametrize("seed", range(12))
def test_neither_debug_nor_chunks_nor_kept_rows_change_a_bit(tmp_path, monkeypatch, kind, seed):
    random = Random(seed)
    task = random.choice(["binary", "multiclass", "regression"])
    training = {"batch_size": random.choice([7, 50, 256]), "optimizer": random.choice(["adam", "muon", "sgd"])}
    if task != "regression":
        training |= random.choice([{}, {}, {"loss": "focal"}, {"class_weights": "balanced"}])
    definition = {"params": random_params(random, ["relu", "gelu", "silu"]), "training": training}
    whole = new_learner(planned_setup(tmp_path, definition, task))
    assert type(familys_own(whole)._gradients._passes.first) is kind
    monkeypatch.setattr("keirin.families.mlp.gradients._MOST_ENCODED_BYTES", 0)
    setup = planned_setup(tmp_path, definition, task)
    first, second = new_learner(setup, debug=True), new_learner(setup, debug=True)
    assert familys_own(first)._gradients._encoded is None
    losses = train(first, 1)
    second.restore(first.checkpoint())
    assert (losses + train(second, 1), second.checkpoint()) == (train(whole, 2), whole.checkpoint())


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "muon", "sgd", "rmsprop"])
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_net_learns_the_same_by_hand_as_by_autograd(tmp_path, monkeypatch, kind, optimizer, task):
    training = {"optimizer": optimizer, "batch_size": 64, "lr": 0.002, "clip_norm": 1.0, "weight_decay": 0.01}
    setup = planned_setup(tmp_path, {"params": {"widths": [12, 7], "activation": "silu"}, "training": training}, task)
    by_hand = new_learner(setup)
    monkeypatch.setattr(DensePasses, "suit", lambda _: False)
    by_autograd = new_learner(setup)
    assert familys_own(by_hand)._gradients._passes and not familys_own(by_autograd)._gradients._passes
    assert train(by_hand, 2) == pytest.approx(train(by_autograd, 2), rel=1e-4)
    assert by_hand.predict_validation() == pytest.approx(by_autograd.predict_validation(), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("device", DEVICES)
def test_autograd_gets_the_same_bits_from_rows_that_were_encoded_once(tmp_path, encoding, device):
    params = {"widths": [9], "activation": "tanh", "dropout": 0.1, "numeric_encoding": encoding}
    setup = planned_setup(tmp_path, {"params": params}, device=str(claim_device(0, device)))
    plain, watched = new_learner(setup), new_learner(setup, debug=True)
    assert (familys_own(plain)._gradients._encoded is None) == (encoding == "periodic")
    assert familys_own(watched)._gradients._encoded is None
    assert (train(plain, 2), plain.checkpoint()) == (train(watched, 2), watched.checkpoint())
