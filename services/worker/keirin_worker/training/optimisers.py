"""AdamW, Adam, SGD and RMSProp, each step a single fused or multi-tensor call.

These call the kernels that torch.optim calls, and the tests hold them to its results. torch.optim itself
imports the compiler on first use, which would add seconds to every worker's start.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from keirin.spec.records import Training

_EPS = 1e-8
_ADAM_BETAS = (0.9, 0.999)
_RMSPROP_ALPHA = 0.99

Slots = Mapping[str, list[Tensor]]  # per kind of running value, one tensor for each parameter


class Optimiser:
    def __init__(
        self, parameters: Mapping[str, Tensor], training: Training, lr_factor: Callable[[str], float] | None = None
    ) -> None:
        self._training = training
        self._groups: dict[float, dict[str, Tensor]] = {}
        for name, parameter in parameters.items():
            self._groups.setdefault(lr_factor(name) if lr_factor else 1.0, {})[name] = parameter
        self._update, kinds = _METHODS[training.optimizer]
        self._slots = {
            kind: {name: torch.zeros_like(parameter) for name, parameter in parameters.items()} for kind in kinds
        }

    def state(self) -> dict[str, Tensor]:
        """The running values themselves, not copies: copying into them restores the optimiser."""
        return {f"{kind}.{name}": value for kind, slot in self._slots.items() for name, value in slot.items()}

    @torch.no_grad()
    def step(self, *, lr: float, step: int) -> None:
        """Apply and clear the gradients. `step` counts from 0."""
        used = {
            factor: {name: (p, p.grad) for name, p in group.items() if p.grad is not None}
            for factor, group in self._groups.items()
        }
        _clip([gradient for group in used.values() for _, gradient in group.values()], self._training)
        for factor, group in used.items():
            parameters = [parameter for parameter, _ in group.values()]
            gradients = [gradient for _, gradient in group.values()]
            slots = {kind: [slot[name] for name in group] for kind, slot in self._slots.items()}
            if parameters:
                self._update(parameters, gradients, slots, self._training, lr * factor, step)
            for parameter in parameters:
                parameter.grad = None


def _clip(gradients: list[Tensor], training: Training) -> None:
    if training.clip_value is not None:
        torch._foreach_clamp_min_(gradients, -training.clip_value)
        torch._foreach_clamp_max_(gradients, training.clip_value)
    if training.clip_norm is not None:
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_mul_(gradients, (training.clip_norm / (norm + 1e-6)).clamp(max=1.0))


def _adam(
    parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, lr: float, step: int
) -> None:
    kernel = torch._fused_adamw_ if training.optimizer == "adamw" else torch._fused_adam_
    count = torch.full((), step + 1, dtype=torch.float32, device=parameters[0].device)
    kernel(
        parameters,
        gradients,
        slots["mean"],
        slots["square"],
        [],
        [count] * len(parameters),
        lr=lr,
        beta1=_ADAM_BETAS[0],
        beta2=_ADAM_BETAS[1],
        weight_decay=training.weight_decay,
        eps=_EPS,
        amsgrad=False,
        maximize=False,
    )


def _sgd(
    parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, lr: float, step: int
) -> None:
    torch._fused_sgd_(
        parameters,
        gradients,
        slots["velocity"] if training.momentum else [],
        weight_decay=training.weight_decay,
        momentum=training.momentum,
        lr=lr,
        dampening=training.dampening,
        nesterov=training.nesterov,
        maximize=False,
        is_first_step=step == 0 and training.momentum > 0,
    )


def _rmsprop(
    parameters: list[Tensor], gradients: list[Tensor], slots: Slots, training: Training, lr: float, step: int
) -> None:
    if training.weight_decay:
        torch._foreach_add_(gradients, parameters, alpha=training.weight_decay)
    torch._foreach_mul_(slots["square"], _RMSPROP_ALPHA)
    torch._foreach_addcmul_(slots["square"], gradients, gradients, value=1 - _RMSPROP_ALPHA)
    roots = torch._foreach_sqrt(slots["square"])
    torch._foreach_add_(roots, _EPS)
    torch._foreach_mul_(slots["velocity"], training.momentum)
    torch._foreach_addcdiv_(slots["velocity"], gradients, roots)
    torch._foreach_add_(parameters, slots["velocity"], alpha=-lr)


_METHODS: dict[str, tuple[Callable[..., None], tuple[str, ...]]] = {
    "adamw": (_adam, ("mean", "square")),
    "adam": (_adam, ("mean", "square")),
    "sgd": (_sgd, ("velocity",)),
    "rmsprop": (_rmsprop, ("square", "velocity")),
}
