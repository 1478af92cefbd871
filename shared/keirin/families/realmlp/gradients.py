"""On a CPU, the layers are differentiated by hand. The tests hold that to autograd's gradients.

Torch's own Mish and its derivative take longer than a small layer's three products. Here one exponential gives both.
"""

from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from keirin.families.realmlp.net import RealMlpNet
from keirin.nets.training.gradients import Gradients

_SELU_GAIN, _SELU_DEPTH = 1.0507009873554805, 1.7580993408473766
_ONE, _MINUS_TWO = torch.tensor(1.0), torch.tensor(-2.0)  # a number would be wrapped at each call


class RealMlpGradients(Gradients):
    _net: RealMlpNet

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        net, self.bypasses_hooks = self._net, self._device.type == "cpu" and not self._is_bf16
        self._columns, self._scale, self._dropout = net.columns, net.scale, net.dropout
        self._dense = [(layer.weight, layer.bias, layer.gain) for layer in net.dense]
        self._activations = [(_EXCESSES[layer.name], layer.share) for layer in net.activations]
        params, self._nothing = self._definition.params, torch.zeros(())
        self._dropped_widths = params["widths"] if params["dropout"] else []

    def set(self, rows: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        if not self.bypasses_hooks:
            return self.add(rows, weight)
        batch, started = self._take(rows), perf_counter()
        self._encoded = self._columns.forward(**batch)
        outputs = self._layers()
        loss, gradient = self._loss_and_gradient(outputs, rows, weight)
        self._timed(started, self._backward, gradient)
        return loss, outputs

    @torch.no_grad()
    def _layers(self) -> Tensor:
        units = self._encoded * self._scale
        self._inputs, self._kept, masks = [units], [], iter(self._masks(len(units)))
        for (weight, bias, gain), (excess_of, share) in zip(self._dense, self._activations, strict=False):
            units = torch.addmm(bias, units, weight, alpha=gain)
            excess, slope = excess_of(units)
            units.addcmul_(excess, share)
            mask = next(masks, None)
            self._inputs.append(units if mask is None else units.mul_(mask))
            self._kept.append((share, excess, slope, mask))
        weight, bias, gain = self._dense[-1]
        return torch.addmm(bias, units, weight, alpha=gain)

    def _masks(self, n_rows: int) -> list[Tensor]:
        """Dropout's, for all layers from one draw."""
        if not self._dropped_widths:
            return []
        sizes = [n_rows * width for width in self._dropped_widths]
        return [mask.view(n_rows, -1) for mask in self._dropout.mask(torch.empty(sum(sizes))).split_with_sizes(sizes)]

    def _backward(self, gradient: Tensor) -> None:
        with torch.no_grad():
            for weight, bias, gain in reversed(self._dense):
                weight.grad = torch.addmm(self._nothing, self._inputs.pop().t(), gradient, beta=0, alpha=gain)
                bias.grad = gradient.sum(0)
                gradient = torch.addmm(self._nothing, gradient, weight.t(), beta=0, alpha=gain)
                if self._kept:
                    share, excess, slope, mask = self._kept.pop()
                    gradient = gradient if mask is None else gradient.mul_(mask)
                    share.grad = excess.mul_(gradient).sum(0)
                    gradient.addcmul_(slope.mul_(share), gradient)
            self._scale.grad = (gradient * self._encoded).sum(0)
            gradient.mul_(self._scale)
        if self._encoded.requires_grad:
            # Given a gradient, `backward` would first import sympy, which takes longer than most epochs.
            (self._encoded * gradient).sum().backward()


def _mish(units: Tensor) -> tuple[Tensor, Tensor]:
    """What the function adds to the identity, and the derivative of that: -2x / (1 + (1 + e^x)²)."""
    grown = units.clamp(-20, 20).exp_()
    more = grown + _ONE
    factor = torch.div(_MINUS_TWO, torch.addcmul(_ONE, more, more))
    excess = units * factor
    return excess, factor.addcmul_(grown.mul_(more).mul_(factor), excess)


def _selu(units: Tensor) -> tuple[Tensor, Tensor]:
    grown, positive = units.clamp(-20, 0).exp_(), units.relu()
    excess = (grown - _ONE).mul_(_SELU_DEPTH).add_(positive, alpha=_SELU_GAIN).sub_(units)
    return excess, grown.mul_(_SELU_DEPTH).add_(positive.sign_(), alpha=_SELU_GAIN - _SELU_DEPTH).sub_(_ONE)


_EXCESSES = {"mish": _mish, "selu": _selu}
