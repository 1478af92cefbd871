"""An MLP's first layer, by hand. Where many inputs are one-hot, it adds up weights instead of multiplying zeros."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from keirin.families.mlp.net import MlpNet
from keirin.nets import private_torch


class FirstLayer(Protocol):
    def encode(self, numeric: Tensor, categorical: Tensor) -> tuple[Tensor, ...]:
        """What `forward` takes, with a row for each row."""

    def forward(self, *encoded: Tensor) -> Tensor: ...

    def backward(self, gradient: Tensor) -> None:
        """Set the gradients of the layer, and add to those of the embeddings and waves before it."""


def first_layer(net: MlpNet, batch_size: int) -> FirstLayer:
    """The two differ in their last bits, so nothing but the definition and the columns may choose between them."""
    return LookedUp(net) if net.gains_by_looking_up(batch_size) else Multiplied(net)


class Multiplied:
    def __init__(self, net: MlpNet) -> None:
        layer = net.first
        self._columns, self._weight, self._bias = net.columns, layer.weight, layer.bias
        self._by_input, self._offsets = layer.weight.detach().t(), layer.bias.detach()
        self._inputs = torch.empty(0)

    def encode(self, numeric: Tensor, categorical: Tensor) -> tuple[Tensor, ...]:
        return (self._columns.forward(numeric, categorical),)

    def forward(self, *encoded: Tensor) -> Tensor:
        (self._inputs,) = encoded
        return torch.addmm(self._offsets, _plain(self._inputs), self._by_input)

    def backward(self, gradient: Tensor) -> None:
        self._weight.grad, self._bias.grad = gradient.t().mm(_plain(self._inputs)), gradient.sum(0)
        _pass_on(gradient, self._inputs, self._by_input)


class LookedUp:
    """It lays the layer's weights out by input, so it must be made before the optimiser, which copies the layout."""

    def __init__(self, net: MlpNet) -> None:
        assert net.columns.one_hot is not None
        layer, n_codes = net.first, net.columns.one_hot.n_codes
        layer.weight.data = layer.weight.detach().t().contiguous().t()
        self._columns, self._weight, self._bias = net.columns, layer.weight, layer.bias
        self._n_dense = layer.in_features - n_codes
        self._of_dense, self._of_codes = layer.weight.detach().t().split([self._n_dense, n_codes])
        self._offsets = layer.bias.detach()
        # The narrowest type, since NumPy sorts those of one or two bytes in linear time.
        self._every_input = (np.arange(layer.in_features) - self._n_dense).clip(0).astype(np.min_scalar_type(n_codes))
        self._dense = self._codes = self._row_starts = torch.empty(0)

    def encode(self, numeric: Tensor, categorical: Tensor) -> tuple[Tensor, ...]:
        return self._columns.apart(numeric, categorical)

    def forward(self, *encoded: Tensor) -> Tensor:
        if encoded[1].shape != self._codes.shape:
            self._row_starts = torch.arange(0, encoded[1].numel(), encoded[1].shape[1])
        self._dense, self._codes = encoded
        units = private_torch.sum_rows(self._of_codes, self._codes.view(-1), self._row_starts)
        return units.addmm_(_plain(self._dense), self._of_dense).add_(self._offsets)

    def backward(self, gradient: Tensor) -> None:
        """A code's gradient is the sum of its rows'. The dense inputs get empty sums, which are then overwritten."""
        codes = self._codes.numpy().astype(self._every_input.dtype).ravel()
        order = codes.argsort(kind="stable")
        rows, starts = order // self._codes.shape[1], codes.searchsorted(self._every_input, sorter=order)
        by_input = private_torch.sum_rows(gradient, torch.from_numpy(rows), torch.from_numpy(starts))
        torch.mm(_plain(self._dense).t(), gradient, out=by_input[: self._n_dense])
        self._weight.grad, self._bias.grad = by_input.t(), gradient.sum(0)
        _pass_on(gradient, self._dense, self._of_dense)


def _plain(inputs: Tensor) -> Tensor:
    return inputs.detach() if inputs.requires_grad else inputs


def _pass_on(gradient: Tensor, inputs: Tensor, by_input: Tensor) -> None:
    if inputs.requires_grad:
        # Given a gradient, `backward` would first import sympy, which takes longer than most epochs.
        (inputs * gradient.mm(by_input.t())).sum().backward()
