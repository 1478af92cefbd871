"""What `run.epochs` is given comes back as it was, in the objects that a new set-up has made."""

import copy
import json
import random
from collections import Counter, defaultdict, deque

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors.torch import load
from torch import nn, optim
from torch.optim import lr_scheduler as schedulers

from keirin import InputError
from keirin.tuning import state_file
from keirin.tuning.kept import Kept

DTYPES = arrays.scalar_dtypes() | arrays.unicode_string_dtypes(min_len=1)
KEYS = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.tuples(st.integers(), st.text(max_size=2))
LEAVES = KEYS | st.floats() | st.binary(max_size=5) | arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0))
TREES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner))


def described(value):
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return type(value), [(repr(key), described(item)) for key, item in value.items()]
    return (type(value), [*map(described, value)]) if isinstance(value, list | tuple) else repr(value)


def resumed(saved, fresh, has_new_params=False):
    """`saved` is a Kept, and `fresh` what a new set-up would pass."""
    kept = Kept(fresh)
    kept.restore(saved.dumps(), "cpu", has_new_params=has_new_params)
    return kept


@given(TREES)
def test_any_nesting_of_plain_values_and_arrays_comes_back_exactly(tree):
    assert described(state_file.loads(state_file.dumps({"tree": tree}))["tree"]) == described(tree)


@pytest.mark.parametrize(
    "value",
    [
        Counter("aab"),
        defaultdict(list, {"a": [1]}),
        deque([1, 2], 2),
        {3, 1},
        np.float32(0.1),
        torch.float16,
        torch.Size([2]),
        1j,
        torch.device("cpu"),
    ],
    ids=repr,
)
def test_the_less_usual_kinds_keep_their_type(value):
    assert repr(state_file.loads(state_file.dumps({"x": value}))["x"]) == repr(value)


def test_tensors_of_any_type_and_layout_come_back_and_any_safetensors_reader_opens_the_file():
    tied, images = torch.arange(6.0), torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last)
    state = {"a": tied, "b": tied, "view": tied[1::2], "half": tied.bfloat16(), "z": tied * 1j, "images": images}
    content = state_file.dumps({"net": state, "best": float("-inf")})
    back = state_file.loads(content)["net"]
    assert all(torch.equal(back[name], tensor) and back[name].dtype == tensor.dtype for name, tensor in state.items())
    assert back["images"].stride() == images.stride()
    assert load(content).keys() == {f"net.{name}" for name in state}
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["keirin"]
    assert json.loads(header, parse_constant=pytest.fail)["format_version"] == 1


SCHEDULES = {
    "step": lambda o: schedulers.StepLR(o, 2),
    "milestones": lambda o: schedulers.MultiStepLR(o, [2, 4]),
    "lambda": lambda o: schedulers.LambdaLR(o, lambda n: 0.9**n),
    "one cycle": lambda o: schedulers.OneCycleLR(o, 0.1, total_steps=9, cycle_momentum=False),
    "cyclic": lambda o: schedulers.CyclicLR(o, 0.01, 0.1, 2, cycle_momentum=False),
    "restarts": lambda o: schedulers.CosineAnnealingWarmRestarts(o, 2),
    "plateau": lambda o: schedulers.ReduceLROnPlateau(o, "max", patience=1),
    "sequence": lambda o: schedulers.SequentialLR(o, [schedulers.LinearLR(o), schedulers.ExponentialLR(o, 0.5)], [4]),
    "averaging": lambda o: optim.swa_utils.SWALR(o, 0.05, anneal_epochs=5),
}
OPTIMISERS = [optim.AdamW, lambda p: optim.SGD(p, 0.1, 0.9), optim.RMSprop, optim.NAdam, optim.Adagrad]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_net_with_its_optimiser_scheduler_and_scaler_goes_on_to_the_same_bytes(schedule):
    def set_up(seed):
        torch.manual_seed(seed)
        net = nn.Sequential(nn.utils.spectral_norm(nn.Linear(3, 4)), nn.BatchNorm1d(4), nn.Linear(4, 1))
        optimizer = OPTIMISERS[list(SCHEDULES).index(schedule) % len(OPTIMISERS)](net.parameters())
        scaler = torch.amp.GradScaler("cpu", growth_interval=2)
        return {"net": net, "optimizer": optimizer, "scheduler": SCHEDULES[schedule](optimizer), "scaler": scaler}

    def train(net, optimizer, scheduler, scaler):
        for _ in range(3):
            optimizer.zero_grad()
            scaler.scale(net(torch.arange(12.0).view(4, 3)).square().mean()).backward()
            scaler.step(optimizer)
            scaler.update()
            scheduler.step(*[0.0] * (schedule == "plateau"))

    first, second = set_up(0), set_up(1)
    unbroken = Kept(first)
    train(**first)
    again = Kept(second)
    again.restore(unbroken.dumps(), "cpu", has_new_params=False)
    train(**first)
    train(**second)
    assert again.dumps() == unbroken.dumps()


def test_generators_go_on_from_where_they_were():
    def set_up():
        own = [random.Random(0), np.random.default_rng(0), np.random.RandomState(0), torch.Generator().manual_seed(0)]
        return {"generators": own}

    def draw(generators):
        return [*(one.random() for one in generators[:3]), torch.rand(1, generator=generators[3]).item()]

    kept = Kept(first := set_up())
    draw(**first)
    resumed(kept, second := set_up())
    assert draw(**second) == draw(**first)


def test_what_was_changed_in_place_is_restored_in_place_and_what_was_replaced_is_replaced():
    def set_up():
        w, net = np.zeros(2), nn.Linear(1, 1)
        state = {"w": w, "best": w, "best_net": net.state_dict(), "history": [], "gone": 1, "p": torch.zeros(1)}
        return w, net, state

    w, net, state = set_up()
    kept = Kept({"state": state, "net": net})
    w += 1
    state |= {"best": w.copy(), "best_net": copy.deepcopy(net.state_dict())}
    w += 1
    net.bias.data += 5
    state["history"].append(0.5)
    state["p"] += 3
    del state["gone"]

    new_w, new_net, new_state = set_up()
    history, p = new_state["history"], new_state["p"]
    again = resumed(kept, {"state": new_state, "net": new_net})
    assert (new_w.tolist(), new_state["best"].tolist(), history, p.item()) == ([2, 2], [1, 1], [0.5], 3)
    assert new_state["w"] is new_w and "gone" not in new_state
    assert (new_net.bias - new_state["best_net"]["bias"]).item() == pytest.approx(5)
    assert again.dumps() == kept.dumps()


def test_a_net_keeps_which_layers_evaluate_and_which_parameters_are_frozen():
    net, fresh = (nn.Sequential(nn.Linear(1, 1), nn.Dropout()) for _ in range(2))
    fresh[0].weight.requires_grad_(False)
    kept = Kept({"net": net})
    net[1].eval()
    net[0].bias.requires_grad_(False)
    resumed(kept, {"net": fresh})
    assert [layer.training for layer in fresh] == [True, False]
    assert [parameter.requires_grad for parameter in fresh.parameters()] == [True, False]


def test_new_parameters_change_a_restored_optimiser_and_keep_its_place_in_the_schedule():
    def set_up(lr, decay):
        optimizer = optim.AdamW([nn.Parameter(torch.ones(1))], lr, weight_decay=decay)
        return {"optimizer": optimizer, "scheduler": schedulers.ExponentialLR(optimizer, 0.5), "state": {"best": lr}}

    kept = Kept(parent := set_up(0.1, 0.0))
    parent["optimizer"].step()
    parent["scheduler"].step()
    resumed(kept, child := set_up(0.125, 0.3), has_new_params=True)
    (group,) = child["optimizer"].param_groups
    assert (group["lr"], group["initial_lr"], group["weight_decay"]) == (pytest.approx(0.0625), 0.125, 0.3)
    assert (child["scheduler"].last_epoch, child["state"]) == (1, {"best": 0.1})


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"best": 0.0}, "best, of type float, cannot be restored in place. Put it in a dict"),
        ({"model": object()}, "model, of type object, cannot be restored in place. Give it state_dict"),
        ({"state": {"logs": [1, print]}}, "state.logs.1 cannot be saved, as it is of type builtin_function_or_method"),
        ({"x": np.array([None])}, "x cannot be saved, as it is an array of objects"),
    ],
)
def test_what_cannot_be_kept_is_named(objects, message):
    with pytest.raises(InputError, match=message):
        Kept(objects).dumps()


def test_a_net_that_is_made_within_the_loop_is_refused():
    kept = Kept({"state": (state := {"best": None})})
    state["best"] = nn.Linear(1, 1)
    with pytest.raises(InputError, match=r"state\.best was made after the loop began"):
        kept.dumps()
