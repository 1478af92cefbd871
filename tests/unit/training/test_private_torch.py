"""Training on a torch whose private calls are gone, take other arguments, or answer otherwise."""

import ast
import re
from functools import partial

import pytest
import torch

from keirin.nets import private_torch
from keirin.nets.devices import kind_of
from keirin.nets.feeds import CPU
from tests.support.encoded import new_learner, planned_setup, train
from tests.support.samples import ROOT

# Each call's group, and the settings of a net that makes it.
CALLS = {
    "_foreach_clamp_min_": ("foreach", {"clip_value": 0.02}),
    "_foreach_clamp_max_": ("foreach", {"clip_value": 0.02}),
    "_foreach_norm": ("foreach", {"clip_norm": 0.1}),
    "_foreach_mul_": ("foreach", {"clip_norm": 0.1, "optimizer": "rmsprop"}),
    "_foreach_lerp_": ("foreach", {"optimizer": "muon"}),
    "_foreach_add_": ("foreach", {"optimizer": "rmsprop"}),
    "_foreach_sqrt": ("foreach", {"optimizer": "rmsprop"}),
    "_foreach_addcmul_": ("foreach", {"optimizer": "rmsprop"}),
    "_foreach_addcdiv_": ("foreach", {"optimizer": "rmsprop", "momentum": 0.5}),
    "_fused_adam_": ("fused", {"optimizer": "adam"}),
    "_fused_adamw_": ("fused", {"optimizer": "adamw"}),
    "_fused_sgd_": ("fused", {"optimizer": "sgd", "momentum": 0.9, "dampening": 0.1}),
    "ops.aten.threshold_backward.grad_input": ("passes", {"activation": "relu"}),
    "ops.aten.gelu_backward.default": ("passes", {"activation": "gelu"}),
    "ops.aten.silu_backward.default": ("passes", {}),
    "native_batch_norm": ("passes", {"batch_norm": True}),
    "ops.aten.native_batch_norm_backward.default": ("passes", {"batch_norm": True}),
    "embedding_bag": ("passes", {}),
}
PRIVATE = re.compile(r"torch\.((\w+\.)*_(?!_)|ops\b|native_|embedding_bag$)")


class Altered:
    """A module but for one call, which is gone if `stand_in` is None. Public torch keeps the real one."""

    def __init__(self, real, path, stand_in):
        self._real, self._stand_in = real, stand_in
        self._name, _, self._rest = path.partition(".")

    def __getattr__(self, name):
        found = getattr(self._real, name)
        if name != self._name:
            return found
        if self._rest:
            return Altered(found, self._rest, self._stand_in)
        if self._stand_in is None:
            raise AttributeError(name)
        return partial(self._stand_in, found)


def raising(call, *arguments, **options):
    raise TypeError("takes other arguments")


def wrong(call, *arguments, place=0, **options):
    """Spoils one result, or the first argument of a call that returns none."""
    results = call(*arguments, **options)
    (results if isinstance(results, torch.Tensor) else (results or arguments[0])[place]).mul_(1.01)
    return results


@pytest.fixture
def alter(monkeypatch):
    def probe_again(path, stand_in):
        monkeypatch.setattr(private_torch, "torch", Altered(torch, path, stand_in))
        private_torch.works.cache_clear()

    if missing := private_torch.missing():
        pytest.skip(f"this torch already lacks its {', '.join(missing)} kernels")
    yield probe_again
    private_torch.works.cache_clear()


def net_with(settings):
    params = {"widths": [12, 7], "activation": "silu", "batch_norm": False, "dropout": 0.1}
    training = {"lr": 0.002, "batch_size": 64, "weight_decay": 0.01}
    if "batch_norm" in settings:  # the bias before it has only noise for a gradient, which Adam would enlarge
        training |= {"optimizer": "sgd", "lr": 0.05}
    for key, value in settings.items():
        (params if key in params else training)[key] = value
    return {"params": params, "training": training}


@pytest.mark.parametrize("fault", [None, raising, wrong], ids=["missing", "raising", "wrong"])
@pytest.mark.parametrize("path", CALLS)
def test_training_falls_back_to_public_torch(tmp_path, monkeypatch, caplog, alter, path, fault):
    (group, settings), made = CALLS[path], []
    monkeypatch.setattr("keirin.families.mlp.net._FIXED_COST", -(10**18))  # so that even this net looks weights up
    setup = planned_setup(tmp_path, net_with(settings))
    alter(path, lambda call, *arguments, **options: made.append(path) or call(*arguments, **options))
    assert private_torch.missing() == []
    made.clear()
    fast = new_learner(setup)
    losses, predicted = train(fast, 3), fast.predict_validation()
    assert made

    alter(path, fault)
    assert private_torch.missing() == [group] and kind_of(CPU).endswith(f"without torch's {group} kernels")
    whole = new_learner(setup)
    slow_losses = train(whole, 3)
    assert slow_losses == pytest.approx(losses, rel=1e-4)
    assert whole.predict_validation() == pytest.approx(predicted, abs=1e-4)

    first, second = new_learner(setup), new_learner(setup)
    chunked_losses = train(first, 1)
    second.restore(first.checkpoint())
    assert (chunked_losses + train(second, 2), second.checkpoint()) == (slow_losses, whole.checkpoint())
    assert caplog.text.count(f"without its {group} kernels") == 1


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("path", ["native_batch_norm", "ops.aten.native_batch_norm_backward.default"])
def test_each_result_of_batch_norm_is_probed(alter, path, place):
    alter(path, partial(wrong, place=place))
    assert private_torch.missing() == ["passes"]


def test_a_batch_norm_that_keeps_no_running_values_is_not_used(alter):
    alter("native_batch_norm", lambda call, *given: call(*given[:3], None, None, *given[5:]))
    assert private_torch.missing() == ["passes"]


@pytest.mark.parametrize("path", ["_foreach_add_", "_foreach_addcmul_"])
def test_a_foreach_call_that_ignores_its_factor_is_not_used(alter, path):
    alter(path, lambda call, *arguments, **_: call(*arguments))
    assert private_torch.missing() == ["foreach"]


def test_a_foreach_call_that_takes_no_tensor_as_a_factor_is_not_used(alter):
    alter("_foreach_mul_", lambda call, tensors, by: raising(call) if torch.is_tensor(by) else call(tensors, by))
    assert private_torch.missing() == ["foreach"]


@pytest.mark.parametrize("key", ["nesterov", "is_first_step"])
def test_a_fused_sgd_that_ignores_a_switch_is_not_used(alter, key):
    alter("_fused_sgd_", lambda call, *arguments, **options: call(*arguments, **options | {key: False}))
    assert private_torch.missing() == ["fused"]


@pytest.mark.parametrize(
    "settings",
    [{}, {"momentum": 0.9}, {"momentum": 0.9, "nesterov": True}, {"momentum": 0.9, "dampening": 0.3}],
    ids=str,
)
def test_a_checkpoint_of_the_fast_path_goes_on_without_it(tmp_path, monkeypatch, settings):
    setup = planned_setup(tmp_path, net_with({"optimizer": "sgd", "lr": 0.05, **settings}))
    fast = new_learner(setup)
    train(fast, 1)
    checkpoint, losses = fast.checkpoint(), train(fast, 2)
    monkeypatch.setattr(private_torch, "works", lambda _: False)
    slow = new_learner(setup)
    slow.restore(checkpoint)
    assert train(slow, 2) == pytest.approx(losses, rel=1e-4)


def test_a_probe_draws_no_random_number_and_passes_while_predicting(alter):
    private_torch.works.cache_clear()
    before = torch.get_rng_state()
    with torch.inference_mode():
        assert private_torch.missing() == []
    assert torch.equal(torch.get_rng_state(), before)


def test_a_torch_that_cannot_say_has_no_bf16(monkeypatch):
    for name in ("get_capabilities", "_is_avx512_bf16_supported"):
        monkeypatch.delattr(torch.cpu, name, raising=False)
    assert private_torch.cpu_has_bf16() is False


def private_names(source):
    """Those of torch that it imports or reaches, under whatever name."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    dotted = (ast.unparse(node).partition(".") for node in nodes if isinstance(node, ast.Attribute))
    names = {*imported.values(), *(f"{imported.get(first, first)}.{rest}" for first, _, rest in dotted)}
    return set(filter(PRIVATE.match, names))


def test_no_other_file_makes_a_private_call():
    assert private_names("from torch import _C, nn\nnn.modules._functions") == {
        "torch._C",
        "torch.nn.modules._functions",
    }
    paths = [path for folder in ("shared", "services", "cli") for path in (ROOT / folder).rglob("*.py")]
    found = {path.name: names for path in paths if (names := private_names(path.read_text()))}
    known = {f"torch.{path}" for path in CALLS}
    assert all(any(call.startswith(name) for call in known) for name in found.pop("private_torch.py"))
    assert found == {}
