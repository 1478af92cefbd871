"""Every call of torch that carries no promise between its releases, and the public calls that stand in for them.

They are quicker: torch.optim imports the compiler on first use, which would add seconds to every slot's start, and
autograd takes a third of a small net's step. Each group is probed once, against public torch, and is not used if it
raises or answers otherwise.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Tensors = list[Tensor]
_BETA1, _EPS = 0.9, 1e-8

log = logging.getLogger(__name__)


@cache
def works(group: str) -> bool:
    try:
        with torch.inference_mode(False), torch.enable_grad():
            if all(torch.allclose(found, expected, atol=1e-5) for found, expected in _PROBES[group]()):
                return True
        cause = "they answer otherwise than its public ones"
    except Exception as error:  # a call may be gone, or take other arguments
        cause = repr(error)
    log.warning("torch %s is used without its %s kernels, which is slower: %s", torch.__version__, group, cause)
    return False


def missing() -> list[str]:
    """The groups that public calls stand in for. Those may give other last bits."""
    return [group for group in _PROBES if not works(group)]


def cpu_has_bf16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def foreach(method: str, tensors: Tensors, *others: Any, **options: Any) -> Tensors:
    """Call a method of every tensor. Of the `others`, a list has an argument for each."""
    return (_foreach if works("foreach") else _in_turn)(method, tensors, *others, **options)


def adam(*tensors: Tensors, **options: Any) -> None:
    """The tensors are the parameters, their gradients, and the running means and squares of those."""
    (_fused_adam if works("fused") else _plain_adam)(*tensors, **options)


def sgd(*tensors: Tensors, **options: Any) -> None:
    """The tensors are the parameters, their gradients and their velocities."""
    (_fused_sgd if works("fused") else _plain_sgd)(*tensors, **options)


# The next five are the group "passes", for differentiating by hand. Autograd stands in for them.


def relu_backward(gradient: Tensor, units: Tensor) -> Any:
    return torch.ops.aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)


def gelu_backward(gradient: Tensor, units: Tensor) -> Any:
    return torch.ops.aten.gelu_backward.default(gradient, units)


def silu_backward(gradient: Tensor, units: Tensor) -> Any:
    return torch.ops.aten.silu_backward.default(gradient, units)


def batch_norm(
    units: Tensor, weight: Tensor, bias: Tensor, running: Sequence[Tensor | None], momentum: float, eps: float
) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
    """The normed units, and a function from their gradient to those of `units`, `weight` and `bias`."""
    normed, *of_batch = torch.native_batch_norm(units, weight, bias, running[0], running[1], True, momentum, eps)
    state = (units, weight, *running, *of_batch, True, eps, [True] * 3)
    return normed, lambda gradient: torch.ops.aten.native_batch_norm_backward.default(gradient, *state)


def sum_rows(table: Tensor, rows: Tensor, starts: Tensor) -> Tensor:
    return torch.embedding_bag(table, rows, starts)[0]


def _foreach(method: str, tensors: Tensors, *others: Any, **options: Any) -> Tensors:
    results: Tensors = getattr(torch, f"_foreach_{method}")(tensors, *others, **options)
    return results


def _in_turn(method: str, tensors: Tensors, *others: Any, **options: Any) -> Tensors:
    columns = [other if isinstance(other, list | tuple) else [other] * len(tensors) for other in others]
    return [getattr(tensor, method)(*rest, **options) for tensor, *rest in zip(tensors, *columns, strict=True)]


def _fused_adam(*tensors: Tensors, lr: float, step: int, weight_decay: float, beta2: float, is_decoupled: bool) -> None:
    kernel: Any = torch._fused_adamw_ if is_decoupled else torch._fused_adam_
    counts = [torch.full((), step + 1, dtype=torch.float32, device=tensors[0][0].device)] * len(tensors[0])
    fixed = {"beta1": _BETA1, "beta2": beta2, "eps": _EPS, "amsgrad": False, "maximize": False}
    kernel(*tensors, [], counts, lr=lr, weight_decay=weight_decay, **fixed)


def _plain_adam(*tensors: Tensors, lr: float, step: int, weight_decay: float, beta2: float, is_decoupled: bool) -> None:
    for parameter, gradient, mean, square in zip(*tensors, strict=True):
        if is_decoupled:
            parameter.mul_(1 - lr * weight_decay)
        else:
            gradient.add_(parameter, alpha=weight_decay)
        mean.lerp_(gradient, 1 - _BETA1)
        square.lerp_(gradient.square(), 1 - beta2)
        root = square.div(1 - beta2 ** (step + 1)).sqrt_().add_(_EPS)
        parameter.addcdiv_(mean, root, value=-lr / (1 - _BETA1 ** (step + 1)))


def _fused_sgd(parameters: Tensors, gradients: Tensors, velocities: Tensors, *, step: int, **options: Any) -> None:
    has_momentum = options["momentum"] > 0
    options |= {"maximize": False, "is_first_step": has_momentum and step == 0}
    torch._fused_sgd_(parameters, gradients, velocities if has_momentum else [], **options)


def _plain_sgd(
    *tensors: Tensors, lr: float, step: int, weight_decay: float, momentum: float, dampening: float, nesterov: bool
) -> None:
    for parameter, gradient, velocity in zip(*tensors, strict=True):
        gradient.add_(parameter, alpha=weight_decay)
        if momentum:
            velocity.mul_(momentum if step else 0).add_(gradient, alpha=1 - dampening if step else 1)
            gradient = gradient.add_(velocity, alpha=momentum) if nesterov else velocity
        parameter.add_(gradient, alpha=-lr)


_Pairs = Iterator[tuple[Tensor, Tensor]]


def _samples(count: int) -> list[Tensors]:
    """Lists of one tensor. They draw on no generator, which a definition may have seeded."""
    return [[torch.arange(1.0, 7.0).mul(place + 1).sin().add(1.1).view(3, 2)] for place in range(count)]


def _probe_foreach() -> _Pairs:
    calls: list[Any] = [(method, 1, [1.5], {}) for method in ("clamp_min_", "clamp_max_", "mul_", "add_")]
    calls += [("mul_", 1, [torch.tensor(0.5)], {}), ("norm", 1, [], {}), ("sqrt", 1, [], {}), ("lerp_", 2, [0.3], {})]
    calls += [("add_", 2, [], {"alpha": 0.3}), ("addcmul_", 3, [], {"value": 0.3}), ("addcdiv_", 3, [], {})]
    for method, n_lists, numbers, options in calls:
        results = (call(method, *_samples(n_lists), *numbers, **options) for call in (_foreach, _in_turn))
        yield from zip(*results, strict=True)


def _probe_fused() -> _Pairs:
    cases: list[Any] = [(_fused_adam, _plain_adam, 4, {"beta2": 0.95, "is_decoupled": d}) for d in (False, True)]
    cases += [(_fused_sgd, _plain_sgd, 3, {"momentum": 0.9, "dampening": d, "nesterov": not d}) for d in (0.0, 0.1)]
    for (fused, plain, n_lists, options), step in product(cases, (0, 2)):
        found, expected = _samples(n_lists), _samples(n_lists)
        for update, tensors in ((fused, found), (plain, expected)):
            update(*tensors, lr=0.1, step=step, weight_decay=0.2, **options)
        yield from ((found[place][0], expected[place][0]) for place in (0, *range(2, n_lists)))


def _probe_passes() -> _Pairs:
    (units,), (gradient,), (scales,) = _samples(3)
    units, (weight, bias, _) = units - 1, scales
    leaves = [tensor.clone().requires_grad_() for tensor in (units, weight, bias)]
    for name, by_hand in (("relu", relu_backward), ("gelu", gelu_backward), ("silu", silu_backward)):
        loss = (getattr(functional, name)(leaves[0]) * gradient).sum()
        yield by_hand(gradient.clone(), units), torch.autograd.grad(loss, leaves[0])[0]
    running, mean, variance = [torch.zeros(2), torch.ones(2)], torch.zeros(2), torch.ones(2)
    normed, backward = batch_norm(units, weight, bias, running, 0.1, 1e-5)
    public = functional.batch_norm(leaves[0], mean, variance, leaves[1], leaves[2], training=True)
    expected = [public, mean, variance, *torch.autograd.grad((public * gradient).sum(), leaves)]
    yield from zip([normed, *running, *backward(gradient)], expected, strict=True)
    yield sum_rows(units, torch.tensor([0, 2]), torch.tensor([0])), units[:1] + units[2:]


_PROBES = {"foreach": _probe_foreach, "fused": _probe_fused, "passes": _probe_passes}
