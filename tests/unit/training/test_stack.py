"""Folds in one graph end as they do alone. On the CPU, a stand-in records and replays the kernels as CUDA would."""

from dataclasses import replace

import pytest
import torch

from keirin import registry
from keirin.families import load_family
from keirin.families.mlp.passes import DensePasses
from keirin.learning.observed import Observed, together
from keirin.nets.devices import claim_device
from keirin.nets.training import stack
from keirin.nets.training.resident import ResidentFold
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.stacked import StackedLearner
from tests.support import samples
from tests.support.devices import DEVICES
from tests.support.encoded import image_setup, planned_setup, train
from tests.support.recorded_graph import RecordedGraph

OF_TABLES = [
    *samples.varied_definitions()[:5],
    *(one for one in samples.one_of_each_family() if load_family(one["family"]).has_fixed_step),
]
OF_IMAGES = [
    {"name": name, "family": name, "params": {"width": 4, "dropout": 0.1}, "training": {"batch_size": 60}}
    for name in ("convnet", "resnet")
]


@pytest.fixture(params=DEVICES[:2])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(stack, "CudaGraph", RecordedGraph)
        monkeypatch.setattr(DensePasses, "suit", lambda _: False)  # as on a GPU, and so are the images held
        monkeypatch.setattr(ResidentFold, "_held", property(lambda fold: torch.tensor(fold._images.pixels)))
    return str(claim_device(0, request.param))


def learner(kind, setup, **context):
    folds = [setup.fold(number) for number in range(len(setup.data.folds))]
    own = [setup.family.learner(setup.definition, fold, setup.context(n, **context)) for n, fold in enumerate(folds)]
    return kind(own, folds, loss=setup.definition.training.loss)


def test_every_family_that_claims_a_fixed_step_is_tried():
    claiming = {name for name in registry.families.names() if load_family(name).has_fixed_step}
    assert claiming == {one.get("family", "mlp") for one in OF_TABLES + OF_IMAGES}


@pytest.mark.parametrize("definition", OF_TABLES + OF_IMAGES, ids=lambda definition: definition["name"])
def test_a_stack_gives_the_bits_of_its_folds_alone_however_it_is_chunked(tmp_path, definition, device):
    if definition in OF_IMAGES:
        setup = replace(image_setup(definition), device=device)
    else:
        setup = planned_setup(tmp_path, definition, device=device, folds=3)
    alone, first, second = learner(FoldedLearner, setup), *(learner(StackedLearner, setup) for _ in range(2))
    expected, losses = train(alone, 3), train(first, 1)
    second.restore(first.checkpoint())
    losses += train(second, 1)
    second.predict_validation()
    losses += train(second, 1)
    assert (losses, second.checkpoint()) == (expected, alone.checkpoint())
    assert (second.observed.n_rows, second.observed.train_score) == (alone.observed.n_rows, alone.observed.train_score)
    assert len(second._stacks) == (3 if setup.definition.training.clip_norm else 1)


def test_all_but_the_last_batch_of_a_pass_are_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(stack, "CudaGraph", RecordedGraph)
    monkeypatch.setattr(DensePasses, "suit", lambda _: False)
    monkeypatch.setattr(RecordedGraph, "n_replays", 0)
    setup = planned_setup(tmp_path, samples.definition("net", batch_size=50), folds=3)
    learner(StackedLearner, setup).train_epoch()
    assert RecordedGraph.n_replays == len(setup.data.folds[0].train.labels) // 50 > 1


@pytest.mark.parametrize("hindrance", ["debug", "size", "memory", "loss"])
def test_what_cannot_be_stacked_trains_as_ever(tmp_path, monkeypatch, device, hindrance):
    def run_out(graph, branches):
        graph.run(branches)
        raise torch.OutOfMemoryError("CUDA out of memory.")

    if hindrance == "size":
        monkeypatch.setattr("keirin.nets.training.learner.MOST_PARAMETERS", 10)
    if hindrance == "loss":
        monkeypatch.setattr(registry.losses, "is_built_in", lambda _: False)
    if hindrance == "memory":
        monkeypatch.setattr(stack.CudaGraph, "capture", run_out)
    setup = planned_setup(tmp_path, samples.definition("net"), device=device, folds=2)
    alone, hindered = (learner(kind, setup, debug=hindrance == "debug") for kind in (FoldedLearner, StackedLearner))
    assert (train(hindered, 2), hindered.weights()) == (train(alone, 2), alone.weights())
    assert (hindered._stacks, hindered.observed.ran_out_of_memory) == ([], hindrance == "memory")


def test_folds_of_a_stack_and_of_another_worker_add_up():
    parts = [Observed(seconds={"training": 1.0}), Observed(seconds={"data": 2.0, "training": 4.0})]
    assert together(parts).seconds == together(parts[::-1]).seconds == {"training": 5.0, "data": 2.0}
