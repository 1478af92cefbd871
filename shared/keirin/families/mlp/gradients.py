"""An MLP's quicker steps: its rows are encoded once, and on a CPU it is differentiated by hand.

`bf16` and `tanh` use autograd. `debug` runs each batch through the modules once more, for its hooks, so it changes no
weight.
"""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from keirin.families.mlp.first_layer import Multiplied
from keirin.families.mlp.net import MlpNet
from keirin.families.mlp.passes import DensePasses
from keirin.nets.training.gradients import Gradients

_MOST_ENCODED_BYTES = 2**25  # of a fold


class MlpGradients(Gradients):
    _net: MlpNet

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        net, training = self._net, self._definition.training
        self.bypasses_hooks = self._device.type == "cpu" and not self._is_bf16 and DensePasses.suit(net)
        self._passes = DensePasses(net, training.batch_size) if self.bypasses_hooks else None
        is_fixed = (self._passes or not self._debug) and not list(net.columns.parameters())
        self._encoded = self._encoded_rows() if is_fixed else None

    def set(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        if self._passes is None:
            return self.add(rows, weight)
        if self._encoded is None:
            encoded: Sequence[Tensor] = self._passes.first.encode(**self._take(rows))
        else:
            encoded = [tensor.index_select(0, rows) for tensor in self._encoded]
        started = perf_counter()
        outputs = self._passes.forward(encoded)
        loss, gradient = self._loss_and_gradient(outputs, rows, weight)
        self._timed(started, self._passes.backward, gradient)
        return loss, outputs

    def _forward(self, rows: Tensor) -> Callable[[], Tensor]:
        if self._encoded and not self._passes:
            return partial(self._net.layers, self._encoded[0].index_select(0, rows))
        return super()._forward(rows)

    def _encoded_rows(self) -> Sequence[Tensor] | None:
        """All training rows as the first layer takes them, kept with the fold. None if they do not fit."""
        first = self._passes.first if self._passes else Multiplied(self._net)
        kept: dict[object, Sequence[Tensor]] = self._fold.cache.setdefault((MlpGradients, self._device), {})
        if (key := (self._definition.params["numeric_encoding"], type(first))) not in kept:
            n_rows = len(self._targets)
            of_one_row = first.encode(**self._take(torch.zeros(1, dtype=torch.int64, device=self._device)))
            taken = sum(tensor.nbytes for tensors in kept.values() for tensor in tensors)
            if taken + n_rows * sum(tensor.nbytes for tensor in of_one_row) > _MOST_ENCODED_BYTES:
                return None
            kept[key] = first.encode(**self._take(torch.arange(n_rows, device=self._device)))
        return kept[key]
