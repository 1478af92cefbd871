"""The forward and backward pass of an MLP, written out. A small net spends a third of its step in autograd.

They see the weights detached, so torch records nothing. The tests hold them to autograd's gradients.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from keirin.errors import InputError
from keirin.families.mlp.first_layer import first_layer
from keirin.families.mlp.net import MlpNet
from keirin.nets import private_torch
from keirin.nets.blocks.dropout import Dropout

_Back = Callable[[Tensor], Tensor]  # from the gradient of a layer's output to that of its input
_Pass = Callable[[Tensor], tuple[Tensor, _Back]]


class DensePasses:
    def __init__(self, net: MlpNet, batch_size: int) -> None:
        self.first = first_layer(net, batch_size)
        self._passes = [_PASSES[type(layer)](layer) for layer in list(net.layers)[1:]]
        self._backs: list[_Back] = []

    @staticmethod
    def suit(net: MlpNet) -> bool:
        return private_torch.works("passes") and all(type(layer) in _PASSES for layer in net.layers)

    def forward(self, encoded: Sequence[Tensor]) -> Tensor:
        units, self._backs = self.first.forward(*encoded), []
        for run in self._passes:
            units, back = run(units)
            self._backs.append(back)
        return units

    def backward(self, gradient: Tensor) -> None:
        """Sets the gradients, and does not add to them."""
        while self._backs:
            gradient = self._backs.pop()(gradient)
        self.first.backward(gradient)


def _linear(layer: nn.Linear) -> _Pass:
    weight, bias = layer.weight, layer.bias
    by_output, by_input, offsets = weight.detach(), weight.detach().t(), bias.detach()

    def run(units: Tensor) -> tuple[Tensor, _Back]:
        def back(gradient: Tensor) -> Tensor:
            weight.grad, bias.grad = gradient.t().mm(units), gradient.sum(0)
            return gradient.mm(by_output)

        return torch.addmm(offsets, units, by_input), back

    return run


def _batch_norm(layer: nn.BatchNorm1d) -> _Pass:
    weight, bias, momentum = layer.weight.detach(), layer.bias.detach(), layer.momentum or 0.0
    running = (layer.running_mean, layer.running_var)

    def run(units: Tensor) -> tuple[Tensor, _Back]:
        def back(gradient: Tensor) -> Tensor:
            of_units, layer.weight.grad, layer.bias.grad = backward(gradient)
            return of_units

        if len(units) < 2:
            raise InputError("batch norm needs a batch_size of at least 2")
        assert layer.num_batches_tracked is not None
        layer.num_batches_tracked.add_(1)
        normed, backward = private_torch.batch_norm(units, weight, bias, running, momentum, layer.eps)
        return normed, back

    return run


def _relu(units: Tensor) -> tuple[Tensor, _Back]:
    units.relu_()
    return units, lambda gradient: private_torch.relu_backward(gradient, units)


def _gelu(units: Tensor) -> tuple[Tensor, _Back]:
    return torch.nn.functional.gelu(units), lambda gradient: private_torch.gelu_backward(gradient, units)


def _silu(units: Tensor) -> tuple[Tensor, _Back]:
    return torch.nn.functional.silu(units), lambda gradient: private_torch.silu_backward(gradient, units)


def _dropout(layer: Dropout) -> _Pass:
    def run(units: Tensor) -> tuple[Tensor, _Back]:
        mask = layer.mask(units)
        return units * mask, lambda gradient: gradient.mul_(mask)

    return run


_PASSES: dict[type[nn.Module], Callable[..., _Pass]] = {
    nn.Linear: _linear,
    nn.BatchNorm1d: _batch_norm,
    nn.ReLU: lambda _: _relu,
    nn.GELU: lambda _: _gelu,
    nn.SiLU: lambda _: _silu,
    Dropout: _dropout,
}
