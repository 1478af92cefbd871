"""Takes a batch through a net and back: by autograd or, for an MLP on a CPU, by hand."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter

import torch
from torch import Tensor, nn

from keirin import registry
from keirin.families.mlp import passes
from keirin.families.mlp.first_layer import Multiplied
from keirin.families.mlp.net import MlpNet
from keirin.families.mlp.passes import DensePasses
from keirin.nets.training.resident import ResidentFold, row_weights
from keirin.spec.records import Definition

Take = Callable[[Tensor], dict[str, Tensor]]


class Gradients:
    """Each method takes row indices, and gives the gradients of those rows' mean loss times `weight`.

    It returns that loss and the net's outputs, and adds its time to `seconds`.
    """

    def __init__(
        self, net: nn.Module, take: Take, data: ResidentFold, definition: Definition, *, is_bf16: bool, debug: bool
    ) -> None:
        training = definition.training
        assert training.loss is not None
        self.loss, self.seconds = registry.losses.create(training.loss), {"forward": 0.0, "backward": 0.0}
        self._net, self._take, self._data, self._is_bf16 = net, take, data, is_bf16
        weights = row_weights(data.train, training.class_weights)
        self._weights = None if weights is None else torch.tensor(weights, dtype=torch.float32, device=data.device)
        self._plain_loss = passes.LOSSES.get(training.loss) if weights is None else None
        self._passes: DensePasses | None = None
        self._encoded: Sequence[Tensor] | None = None  # all training rows, as an MLP's first layer takes them
        if type(net) is not MlpNet:
            return
        if data.device.type == "cpu" and not is_bf16 and DensePasses.suit(net):
            self._passes = DensePasses(net, training.batch_size)
        if (self._passes or not debug) and not list(net.columns.parameters()):
            first = self._passes.first if self._passes else Multiplied(net)
            self._encoded = data.encoded_rows((definition.params["numeric_encoding"], type(first)), first.encode)

    @property
    def bypasses_hooks(self) -> bool:
        return self._passes is not None

    def set(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        """For a net that has no gradients yet."""
        if self._passes is None:
            return self.add(rows, weight)
        if self._encoded is None:
            encoded: Sequence[Tensor] = self._passes.first.encode(**self._take(rows))
        else:
            encoded = [tensor.index_select(0, rows) for tensor in self._encoded]
        started = perf_counter()
        outputs = self._passes.forward(encoded)
        if self._plain_loss and weight == 1:
            loss, gradient = self._plain_loss(outputs, self._data.train_targets.index_select(0, rows))
        else:
            loss = self._mean_loss(outputs.requires_grad_(), rows, weight)
            (gradient,) = torch.autograd.grad(loss, outputs)
            loss, outputs = loss.detach(), outputs.detach()
        self._timed(started, self._passes.backward, gradient)
        return loss, outputs

    def add(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        if isinstance(self._net, MlpNet) and self._encoded and not self._passes:
            run = partial(self._net.layers, self._encoded[0].index_select(0, rows))
        else:
            run = partial(self._net, **self._take(rows))
        rows, started = rows.to(self._data.device), perf_counter()
        if self._is_bf16:
            with torch.autocast(self._data.device.type, torch.bfloat16):
                outputs = run().float()
        else:
            outputs = run()
        if outputs.ndim == 3:  # of several members, each of which learns by itself
            loss = self._mean_loss(outputs.flatten(0, 1), rows.repeat(len(outputs)), weight)
        else:
            loss = self._mean_loss(outputs, rows, weight)
        self._timed(started, loss.backward, None)
        return loss.detach(), outputs.detach()

    def _mean_loss(self, outputs: Tensor, rows: Tensor, weight: float) -> Tensor:
        losses = self.loss.compute(outputs, self._data.train_targets.index_select(0, rows))
        if self._weights is not None:
            losses = losses.view(len(rows)) * self._weights.index_select(0, rows)
        return losses.mean() if weight == 1 else losses.mean() * weight

    def _timed(self, started: float, backward: Callable[..., None], gradient: Tensor | None) -> None:
        computed = perf_counter()
        backward(gradient)
        self.seconds["forward"] += computed - started
        self.seconds["backward"] += perf_counter() - computed
