"""The forward and backward pass of an MLP, written out. A small net spends much of its step in autograd.

They call the kernels that autograd would, in its order, so the bits are the same. The tests hold them to that.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from keirin.errors import InputError
from keirin.families.dropout import Dropout
from keirin.families.mlp.net import MlpNet

_aten = torch.ops.aten
_NO_REDUCTION, _NO_CLASS = 0, -100

_Back = Callable[[Tensor], Tensor]  # from the gradient of a layer's output to that of its input
_Pass = Callable[[Tensor], tuple[Tensor, _Back]]


class DensePasses:
    def __init__(self, net: MlpNet) -> None:
        first, *rest = net.layers
        assert isinstance(first, nn.Linear)
        self._first, self._passes = first, [_PASSES[type(layer)](layer) for layer in rest]
        self._backs: list[_Back] = []
        self._encoded = torch.empty(0)

    @staticmethod
    def suit(net: MlpNet) -> bool:
        return all(type(layer) in _PASSES for layer in net.layers)

    def forward(self, encoded: Tensor) -> Tensor:
        self._encoded, self._backs = encoded, []
        with torch.no_grad():
            units = torch.nn.functional.linear(encoded, self._first.weight, self._first.bias)
            for run in self._passes:
                units, back = run(units)
                self._backs.append(back)
        return units

    def backward(self, gradient: Tensor) -> None:
        """Sets the gradients, and does not add to them."""
        with torch.no_grad():
            while self._backs:
                gradient = self._backs.pop()(gradient)
            _set_gradients(self._first, self._encoded, gradient)
        if self._encoded.requires_grad:  # it has embeddings or waves
            # Given a gradient, `backward` would first import sympy, which takes longer than most epochs.
            (self._encoded * gradient.mm(self._first.weight.detach())).sum().backward()


def cross_entropy(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The rows' mean, and its gradient."""
    logs = outputs.log_softmax(1)
    losses, total = _aten.nll_loss_forward.default(logs, targets, None, _NO_REDUCTION, _NO_CLASS)
    shares = torch.full_like(losses, 1 / len(losses))
    gradient = _aten.nll_loss_backward.default(shares, logs, targets, None, _NO_REDUCTION, _NO_CLASS, total)
    return losses.mean(), torch._log_softmax_backward_data(gradient, logs, 1, logs.dtype)


def _set_gradients(layer: nn.Linear, inputs: Tensor, gradient: Tensor) -> None:
    layer.weight.grad, layer.bias.grad = gradient.t().mm(inputs), gradient.sum(0)


def _linear(layer: nn.Linear) -> _Pass:
    weight, bias = layer.weight, layer.bias

    def run(units: Tensor) -> tuple[Tensor, _Back]:
        def back(gradient: Tensor) -> Tensor:
            _set_gradients(layer, units, gradient)
            return gradient.mm(weight)

        return torch.nn.functional.linear(units, weight, bias), back

    return run


def _batch_norm(layer: nn.BatchNorm1d) -> _Pass:
    weight, running, momentum = layer.weight, (layer.running_mean, layer.running_var), layer.momentum or 0.0

    def run(units: Tensor) -> tuple[Tensor, _Back]:
        def back(gradient: Tensor) -> Tensor:
            state = (*running, *of_batch, True, layer.eps, [True] * 3)
            gradients: tuple[Tensor, Tensor, Tensor] = _aten.native_batch_norm_backward.default(
                gradient, units, weight, *state
            )
            of_units, weight.grad, layer.bias.grad = gradients
            return of_units

        if len(units) < 2:
            raise InputError("batch norm needs a batch_size of at least 2")
        assert layer.num_batches_tracked is not None
        layer.num_batches_tracked.add_(1)
        normed, *of_batch = torch.native_batch_norm(units, weight, layer.bias, *running, True, momentum, layer.eps)
        return normed, back

    return run


def _relu(units: Tensor) -> tuple[Tensor, _Back]:
    units.relu_()
    return units, lambda gradient: _aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)


def _gelu(units: Tensor) -> tuple[Tensor, _Back]:
    return torch.nn.functional.gelu(units), lambda gradient: _aten.gelu_backward.default(gradient, units)


def _silu(units: Tensor) -> tuple[Tensor, _Back]:
    return torch.nn.functional.silu(units), lambda gradient: _aten.silu_backward.default(gradient, units)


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
