"""AdamW, Adam, Muon, SGD and RMSProp, with fused or multi-tensor calls.

The tests hold them to the results of torch.optim.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor, nn

from keirin.nets import private_torch
from keirin.nets.private_torch import foreach
from keirin.plugins.definition import Training

BETA2 = 0.999  # of Adam

_EPS = 1e-8
_RMSPROP_ALPHA = 0.99
_MUON_MOMENTUM, _MUON_STEPS = 0.9, 3
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
# The running mean of a dead unit decays into the denormal numbers and sticks there, where a CPU is several times
# slower. At a decay of 0.9 a step, what is above this size does not get there before the next flush.
_NEGLIGIBLE, _STEPS_BETWEEN_FLUSHES = 1e-30, 128

Slots = Mapping[str, list[Tensor]]  # per kind of running value, one tensor for each parameter
_Update = Callable[..., None]


class _Step(NamedTuple):
    """What holds for one group in one step."""

    number: int  # from 0
    lr: float
    weight_decay: float
    beta2: float


class _Group(NamedTuple):
    """Parameters that one call updates."""

    update: _Update
    lr_factor: float
    decay_factor: float
    parameters: list[Tensor]  # themselves: a detached view is left behind when a net assigns to their `data`
    slots: dict[str, list[Tensor]]

    def with_gradients(self) -> tuple["_Group", list[Tensor]]:
        """Less the parameters that the step did not reach."""
        gradients = [gradient for parameter in self.parameters if (gradient := parameter.grad) is not None]
        if len(gradients) == len(self.parameters):
            return self, gradients
        used = [parameter.grad is not None for parameter in self.parameters]
        slots = {kind: list(compress(slot, used)) for kind, slot in self.slots.items()}
        return self._replace(parameters=list(compress(self.parameters, used)), slots=slots), gradients


class Optimiser:
    """A net may have methods `lr_factor` and `decay_factor`, which scale a named parameter's rate and decay."""

    def __init__(self, net: nn.Module, training: Training, *, is_bf16: bool = False, beta2: float = BETA2) -> None:
        self._training, self._beta2 = training, beta2
        self._groups: dict[tuple[_Update, float, float], _Group] = {}
        self._state: dict[str, Tensor] = {}
        lr_factor, decay_factor = (getattr(net, method, lambda _: 1.0) for method in ("lr_factor", "decay_factor"))
        hidden = _hidden_weights(net) if training.optimizer == "muon" else set()
        for_hidden = (partial(_muon, dtype=torch.bfloat16 if is_bf16 else torch.float32), ("mean",))
        for name, parameter in net.named_parameters():
            update, kinds = for_hidden if name in hidden else _METHODS[training.optimizer]
            key = (update, lr_factor(name), decay_factor(name))
            group = self._groups.setdefault(key, _Group(*key, [], {kind: [] for kind in kinds}))
            group.parameters.append(parameter)
            for kind in kinds:
                self._state[f"{kind}.{name}"] = torch.zeros_like(parameter)
                group.slots[kind].append(self._state[f"{kind}.{name}"])

    @staticmethod
    def joined(optimisers: Sequence["Optimiser"]) -> "Optimiser":
        """One that steps for all of these, which have the same settings and keep their own state."""
        joined = copy(optimisers[0])
        joined._groups, joined._state = {}, {}
        for number, own in enumerate(optimisers):
            joined._state |= {f"{number}.{name}": running for name, running in own._state.items()}
            for key, group in own._groups.items():
                into = joined._groups.setdefault(key, _Group(*key, [], {kind: [] for kind in group.slots}))
                into.parameters.extend(group.parameters)
                for kind, slot in group.slots.items():
                    into.slots[kind].extend(slot)
        return joined

    def state(self) -> dict[str, Tensor]:
        """The running values themselves, not copies: copying into them restores the optimiser."""
        return self._state

    @torch.no_grad()
    def step(self, *, lr: float, step: int, decay_share: float = 1.0) -> None:
        """Apply and clear the gradients. `step` counts from 0."""
        used = [group.with_gradients() for group in self._groups.values()]
        _clip([gradient for _, gradients in used for gradient in gradients], self._training)
        for group, gradients in used:
            if gradients:
                decay = self._training.weight_decay * decay_share * group.decay_factor
                own = _Step(step, lr * group.lr_factor, decay, self._beta2)
                group.update(group.parameters, gradients, group.slots, self._training, own)
            for parameter in group.parameters:
                parameter.grad = None
        if (step + 1) % _STEPS_BETWEEN_FLUSHES == 0:
            for running in self._state.values():
                if running.is_cpu:
                    torch.hardshrink(running, _NEGLIGIBLE, out=running)


def _hidden_weights(net: nn.Module) -> set[str]:
    """Those of every convolution and linear layer but the last."""
    layers = [name for name, module in net.named_modules() if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d)]
    return {f"{name}.weight" for name in layers[:-1]}


def _clip(gradients: list[Tensor], training: Training) -> None:
    if training.clip_value is not None:
        foreach("clamp_min_", gradients, -training.clip_value)
        foreach("clamp_max_", gradients, training.clip_value)
    if training.clip_norm is not None:
        norm = torch.linalg.vector_norm(torch.stack(foreach("norm", gradients)))
        foreach("mul_", gradients, (training.clip_norm / (norm + 1e-6)).clamp(max=1.0))


def _adam(parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, step: _Step) -> None:
    options = {"weight_decay": step.weight_decay, "beta2": step.beta2, "is_decoupled": training.optimizer != "adam"}
    private_torch.adam(parameters, gradients, slots["mean"], slots["square"], lr=step.lr, step=step.number, **options)


def _muon(
    parameters: list[Tensor],
    gradients: list[Tensor],
    slots: Slots,
    training: Training,
    step: _Step,
    *,
    dtype: torch.dtype,
) -> None:
    """Muon (Jordan et al., 2024), its steps scaled to the size of AdamW's (Liu et al., 2025): one rate serves."""
    foreach("lerp_", slots["mean"], gradients, 1 - _MUON_MOMENTUM)
    foreach("lerp_", gradients, slots["mean"], _MUON_MOMENTUM)
    foreach("mul_", parameters, 1 - step.lr * step.weight_decay)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        matrix = _orthogonalised(gradient.reshape(len(gradient), -1).to(dtype))
        parameter.add_(matrix.reshape(parameter.shape), alpha=-0.2 * step.lr * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring all its singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_MUON_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def _sgd(parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, step: _Step) -> None:
    options = {key: getattr(training, key) for key in ("momentum", "dampening", "nesterov")}
    options["weight_decay"] = step.weight_decay
    private_torch.sgd(parameters, gradients, slots["velocity"], lr=step.lr, step=step.number, **options)


def _rmsprop(parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, step: _Step) -> None:
    if step.weight_decay:
        foreach("add_", gradients, parameters, alpha=step.weight_decay)
    foreach("mul_", slots["square"], _RMSPROP_ALPHA)
    foreach("addcmul_", slots["square"], gradients, gradients, value=1 - _RMSPROP_ALPHA)
    roots = foreach("sqrt", slots["square"])
    foreach("add_", roots, _EPS)
    foreach("mul_", slots["velocity"], training.momentum)
    foreach("addcdiv_", slots["velocity"], gradients, roots)
    foreach("add_", parameters, slots["velocity"], alpha=-step.lr)


_METHODS: dict[str, tuple[_Update, tuple[str, ...]]] = {
    "adamw": (_adam, ("mean", "square")),
    "adam": (_adam, ("mean", "square")),
    "muon": (_adam, ("mean", "square")),  # for all but the hidden weights
    "sgd": (_sgd, ("velocity",)),
    "rmsprop": (_rmsprop, ("square", "velocity")),
}
