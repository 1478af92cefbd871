import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keirin import registry
from keirin.data.describe import describe
from keirin.data.prepared import prepare
from keirin.data.reading import read_table
from keirin.families.dropout import Dropout
from keirin.metrics.scoring import score
from keirin.plugins import TableShape
from keirin.spec.planning import plan
from keirin.spec.schemas import load_spec
from keirin_worker.training.batches import Batches
from keirin_worker.training.devices import claim_device
from keirin_worker.training.net_learner import NetLearner
from keirin_worker.training.resident import ResidentDataset
from tests.support import samples

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")),
]


def learners(folder, definition, task="binary", device="cpu"):
    table = read_table(samples.csv_file(folder, task))
    dataset = prepare(table, describe(table), test=None, seed=0)
    spec = load_spec({"dataset": "-", "definitions": [definition], "race": {"max_epochs": 8}})
    (planned,) = plan(spec, dataset.profile, dataset.parts).definitions
    data = ResidentDataset(dataset.encoded, claim_device(0, device))
    return lambda seed=0: NetLearner(planned, data, seed=seed), data


def train(learner, n_epochs):
    return [learner.train_epoch(lambda: None) for _ in range(n_epochs)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("definition", samples.varied_definitions()[:5], ids=lambda d: d["name"])
def test_chunks_of_one_epoch_give_the_bits_of_one_long_chunk(tmp_path, definition, device):
    new, _ = learners(tmp_path, definition, device=device)
    whole = new()
    losses = train(whole, 4)
    checkpoint, chunked_losses = new().checkpoint(), []
    for _ in range(4):
        torch.rand(3)  # whatever the slot did in between
        learner = new()
        learner.restore(checkpoint)
        chunked_losses += train(learner, 1)
        learner.predict_validation()
        checkpoint = learner.checkpoint()
    assert (chunked_losses, checkpoint) == (losses, whole.checkpoint())


def test_another_seed_gives_other_weights(tmp_path):
    new, _ = learners(tmp_path, samples.definition("net"))
    assert new(0).weights() == new(0).weights() != new(1).weights()


@pytest.mark.parametrize("loss", registry.losses.names())
def test_every_loss_learns(tmp_path, loss):
    task = registry.losses.create(loss).tasks[0]
    new, data = learners(tmp_path, samples.definition("net", loss=loss, lr=0.03), task)
    learner = new()
    train(learner, 8)
    scores = score(data.validation_labels, learner.predict_validation(), task=task, positive=None)
    assert scores.get("auc", 1) > 0.9 and scores.get("r2", 1) > 0.7


def test_a_last_batch_of_one_row_does_not_break_batch_norm(tmp_path):
    _, data = learners(tmp_path, samples.definition("net"))
    definition = samples.definition("net", batch_size=len(data.train_targets) - 1) | {"params": {"batch_norm": True}}
    assert np.isfinite(train(learners(tmp_path, definition)[0](), 1)).all()


@given(st.integers(2, 60), st.integers(2, 70), st.integers(1, 9))
def test_every_row_is_in_every_pass_whatever_the_epochs_length(n_rows, batch_size, steps_per_epoch):
    batches = Batches(n_rows, batch_size, seed=1, device=CPU)
    n_steps = 2 * batches.steps_per_pass
    stream = [
        rows for start in range(0, n_steps, steps_per_epoch) for rows in batches.between(start, start + steps_per_epoch)
    ]
    assert min(map(len, stream)) > 1
    for one_pass in torch.cat(stream[:n_steps]).view(2, n_rows):
        assert sorted(one_pass.tolist()) == list(range(n_rows))


@pytest.mark.parametrize("encoding", ["standard", "piecewise_linear"])
@pytest.mark.parametrize("edges", [(), ((0.0, 1.0, 2.0), (-1.0, 1.0))])
@pytest.mark.parametrize("params", [{"widths": []}, {"widths": [5, 3], "batch_norm": True, "dropout": 0.1}])
def test_the_parameter_count_needs_no_net_and_is_right(params, edges, encoding):
    family, shape = registry.families.create("mlp"), TableShape(bin_edges=edges, cardinalities=(3, 500), d_out=4)
    params = family.schema().load({**params, "numeric_encoding": encoding})
    net = family.build(params, shape)
    assert family.n_parameters(params, shape) == sum(parameter.numel() for parameter in net.parameters())
    assert net(numeric=torch.zeros(2, len(edges)), categorical=torch.tensor([[0, 0], [2, 499]])).shape == (2, 4)


def test_dropout_drops_its_share_of_every_unit_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, units = Dropout(0.3), torch.ones(20_001, 7)
    dropped = dropout(units)
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 7, abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(units) is units
