import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keirin import registry
from keirin.metrics.scoring import Scorer
from keirin.model.manifest import Member
from keirin.model.members import Opener
from keirin.nets.blocks.dropout import Dropout
from keirin.nets.devices import claim_device
from keirin.nets.training.batches import Batches
from keirin.plugins import TableShape
from keirin.runtime import imports
from tests.support import samples
from tests.support.devices import DEVICES
from tests.support.encoded import familys_own, new_learner, planned_setup, train

CPU = torch.device("cpu")


def validation_scores(setup, learner):
    return Scorer(setup.data.validation.labels, setup.target).scores(learner.predict_validation())


def packed(setup, learner):
    """What a model with the learner's weights would predict with."""
    member = Member(**setup.definition.settings(), epoch=learner.epoch, weight=1.0, weights="file")
    (predict,) = Opener({"file": learner.weights()}, [setup.data.folds[0].encoder], setup.target).open(member)
    return predict


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "definition", samples.varied_definitions()[:5] + samples.one_of_each_family(), ids=lambda d: d["name"]
)
def test_chunks_of_one_epoch_give_the_bits_of_one_long_chunk(tmp_path, definition, device):
    setup = planned_setup(tmp_path, definition, device=str(claim_device(0, device)))
    whole = new_learner(setup)
    losses = train(whole, 4)
    checkpoint, chunked_losses = new_learner(setup).checkpoint(), []
    for _ in range(4):
        torch.rand(3)  # whatever the slot did in between
        learner = new_learner(setup)
        learner.restore(checkpoint)
        chunked_losses += train(learner, 1)
        learner.predict_validation()
        checkpoint = learner.checkpoint()
    assert (chunked_losses, checkpoint) == (losses, whole.checkpoint())


def test_another_seed_gives_other_weights(tmp_path):
    setup = planned_setup(tmp_path, samples.definition("net"))
    other = replace(setup, plan=replace(setup.plan, seed=1))
    assert new_learner(setup).weights() == new_learner(setup).weights() != new_learner(other).weights()


@pytest.mark.parametrize("loss", registry.losses.names())
def test_every_loss_learns(tmp_path, loss):
    task = registry.losses.create(loss).tasks[0]
    setup = planned_setup(tmp_path, samples.definition("net", loss=loss, lr=0.03), task)
    learner = new_learner(setup)
    train(learner, 8)
    scores = validation_scores(setup, learner)
    assert scores.get("auc", 1) > 0.9 and scores.get("micro_f1", 1) > 0.9 and scores.get("r2", 1) > 0.7


def test_a_last_batch_of_one_row_does_not_break_batch_norm(tmp_path):
    n_rows = len(planned_setup(tmp_path, samples.definition("net")).fold(0).train.labels)
    definition = samples.definition("net", batch_size=n_rows - 1) | {"params": {"batch_norm": True}}
    assert np.isfinite(train(new_learner(planned_setup(tmp_path, definition)), 1)).all()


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


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("definition", samples.one_of_each_family(), ids=lambda d: d["name"])
def test_every_family_learns_and_its_packed_weights_predict_what_it_validated(tmp_path, definition, task):
    setup = planned_setup(tmp_path, definition, task)
    learner = new_learner(setup)
    losses = train(learner, 8)
    scores = validation_scores(setup, learner)
    assert scores.get("auc", 1) > 0.85 and scores.get("r2", 1) > 0.5 and losses[-1] < losses[0]
    predicted = packed(setup, learner)(setup.fold(0).validation.inputs)
    assert predicted == pytest.approx(learner.predict_validation(), rel=1e-5, abs=1e-5)


ENCODINGS = ["standard", "robust", "piecewise_linear", "tree_bins", "periodic"]
NETS = [
    *(("mlp", {"widths": [5, 3], "batch_norm": True, "dropout": 0.1, "numeric_encoding": e}) for e in ENCODINGS),
    *((family, {"widths": widths}) for family in ("mlp", "tabm", "field_mlp") for widths in ([], [4, 6])),
    ("resnet_mlp", {"width": 5, "hidden_width": 7, "blocks": 3, "numeric_encoding": "periodic"}),
]


@pytest.mark.parametrize(("n_numeric", "cardinalities"), [(0, (3, 500)), (2, (3, 500)), (2, ())])
@pytest.mark.parametrize(("name", "params"), NETS)
def test_the_parameter_count_needs_no_net_and_is_right(name, params, n_numeric, cardinalities):
    edges = ((0.0, 1.0, 2.0), (-1.0, 1.0))[:n_numeric]
    shape = TableShape(
        bin_edges=edges,
        tree_edges=edges,
        medians=(0.0,) * n_numeric,
        spreads=(1e-30,) * n_numeric,
        cardinalities=cardinalities,
        field_values=((1, 0, 0.5, 2.0),) if n_numeric and cardinalities else (),
        d_out=4,
    )
    family = registry.families.create(name)
    params = family.schema().load(params)
    net = family.build(params, shape).eval()
    assert family.n_parameters(params, shape) == sum(parameter.numel() for parameter in net.parameters())
    codes = torch.tensor([[0, 0], [2, 499]])[:, : len(cardinalities)]
    outputs = net(numeric=torch.full((2, n_numeric), 3000.0), categorical=codes)
    assert outputs.shape == (2, 4) and outputs.isfinite().all()
    assert net(numeric=torch.zeros(0, n_numeric), categorical=codes[:0]).shape == (0, 4)


def test_a_fields_embedding_is_scaled_by_its_value():
    numbers = {"bin_edges": ((0.0, 1.0),), "medians": (0.0,), "spreads": (1.0,)}
    shape = TableShape(**numbers, cardinalities=(3,), field_values=((0, 0, 1.0, 2.0),), d_out=1)
    family = registry.families.create("field_mlp")
    net = family.build(family.schema().load({"widths": []}), shape)
    values = torch.tensor([[0.0], [1.0], [3.0]])
    of_none, of_one, of_three = net(numeric=(values - 1) / 2, categorical=torch.full((3, 1), 2))[:, 0].tolist()
    assert of_three - of_none == pytest.approx(3 * (of_one - of_none), abs=1e-6) and of_one != of_none
    assert of_none == pytest.approx(net.layers[0].bias.item())


def test_trees_start_no_thread_on_macos(monkeypatch, tmp_path):
    setup = planned_setup(tmp_path, {"family": "trees"})
    monkeypatch.setattr("keirin.runtime.system.IS_MAC", True)
    assert familys_own(new_learner(setup, threads=8))._settings(1)["num_threads"] == 1


def test_dropout_drops_its_share_of_every_unit_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, units = Dropout(0.3), torch.ones(20_001, 7)
    dropped = dropout(units)
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 7, abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(units) is units


def test_a_slot_that_packs_model_after_model_keeps_none_of_their_data(tmp_path):
    imports.arrow_without_pandas()
    n_frozen = gc.get_freeze_count()
    setup = planned_setup(tmp_path, {"params": {"widths": [4]}})
    learner = new_learner(setup)
    held = [weakref.ref(kept) for kept in (setup.data.folds[0], setup.fold(0).cache[CPU])]
    imports.arrow_without_pandas()
    assert gc.get_freeze_count() <= n_frozen
    del setup, learner
    assert [kept() for kept in held] == [None, None]  # at once, with no help from the collector
