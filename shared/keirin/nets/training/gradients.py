"""Takes a batch through a net and back, by autograd. A family may have a quicker way, as a subclass."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import torch
from torch import Tensor, nn

from keirin import registry
from keirin.nets.training.plain_losses import LOSSES
from keirin.plugins import Definition, Fold

Take = Callable[[Tensor], dict[str, Tensor]]


class Gradients:
    """Each method takes row indices, and gives the gradients of those rows' mean loss times `weight`.

    It returns that loss and the net's outputs, and adds its time to `seconds`.
    """

    bypasses_hooks = False  # whether a step calls no module

    def __init__(
        self,
        net: nn.Module,
        take: Take,
        targets: Tensor,
        definition: Definition,
        fold: Fold,
        *,
        is_bf16: bool,
        debug: bool,
    ) -> None:
        self.loss, self.seconds = registry.losses.create(definition.training.loss), {"forward": 0.0, "backward": 0.0}
        self._net, self._take, self._targets, self._device = net, take, targets, targets.device
        self._definition, self._fold, self._is_bf16, self._debug = definition, fold, is_bf16, debug
        weights = fold.train.weights
        self._weights = None if weights is None else torch.tensor(weights, dtype=torch.float32, device=self._device)
        self._plain_loss = LOSSES.get(definition.training.loss) if weights is None else None

    def set(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        """For a net that has no gradients yet."""
        return self.add(rows, weight)

    def add(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        run = self._forward(rows)
        rows, started = rows.to(self._device), perf_counter()
        if self._is_bf16:
            with torch.autocast(self._device.type, torch.bfloat16):
                outputs = run().float()
        else:
            outputs = run()
        if outputs.ndim == 3:  # of several members, each of which learns by itself
            loss = self._mean_loss(outputs.flatten(0, 1), rows.repeat(len(outputs)), weight)
        else:
            loss = self._mean_loss(outputs, rows, weight)
        self._timed(started, loss.backward, None)
        return loss.detach(), outputs.detach()

    def _forward(self, rows: Tensor) -> Callable[[], Tensor]:
        return partial(self._net, **self._take(rows))

    def _mean_loss(self, outputs: Tensor, rows: Tensor, weight: float) -> Tensor:
        losses = self.loss.compute(outputs, self._targets.index_select(0, rows))
        if self._weights is not None:
            losses = losses.view(len(rows)) * self._weights.index_select(0, rows)
        return losses.mean() if weight == 1 else losses.mean() * weight

    def _loss_and_gradient(self, outputs: Tensor, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        """For outputs that autograd has not followed."""
        if self._plain_loss and weight == 1:
            return self._plain_loss(outputs, self._targets.index_select(0, rows))
        outputs = outputs.detach().requires_grad_()
        loss = self._mean_loss(outputs, rows, weight)
        return loss.detach(), torch.autograd.grad(loss, outputs)[0]

    def _timed(self, started: float, backward: Callable[..., None], gradient: Tensor | None) -> None:
        computed = perf_counter()
        backward(gradient)
        self.seconds["forward"] += computed - started
        self.seconds["backward"] += perf_counter() - computed
