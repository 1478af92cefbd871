"""Scores for untrained nets. All three mostly reward size; docs/benchmarks.md says how well they rank."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

Loss = Callable[["Tensor"], "Tensor"]


class SynFlow:
    """The sum of |w · dR/dw|, where R is the sum of the outputs of the net with absolute weights, fed with ones.

    After Tanaka et al. (2020). Norms are taken out, and the ones enter after the embeddings, at the first layer.
    """

    def compute(self, net: "Module", inputs: "Mapping[str, Tensor]", loss: Loss) -> float:
        import torch
        from torch import nn

        net = net.cpu().double().eval()  # a deep net's product of sums overflows float32
        norms = (nn.BatchNorm1d, nn.BatchNorm2d, nn.InstanceNorm1d, nn.InstanceNorm2d, nn.LayerNorm, nn.GroupNorm)
        for module in net.modules():
            if isinstance(module, norms):
                module.register_forward_hook(lambda _, given, __: given[0])
        for parameter in net.parameters():
            parameter.detach().abs_()

        def feed_ones(_: "Module", given: "tuple[Tensor, ...]") -> "tuple[Tensor]":
            for hook in hooks:
                hook.remove()
            return (torch.ones_like(given[0]),)

        hooks = [layer.register_forward_pre_hook(feed_ones) for layer in _layers(net)]
        one_row = {name: t[:1].cpu().double() if t.is_floating_point() else t[:1].cpu() for name, t in inputs.items()}
        net(**one_row).sum().backward()
        return _saliency(net)


class Snip:
    """The sum of |w · dL/dw| for the loss on one batch (Lee et al., 2019)."""

    def compute(self, net: "Module", inputs: "Mapping[str, Tensor]", loss: Loss) -> float:
        loss(net.train()(**inputs)).backward()
        return _saliency(net)


class Parameters:
    """Pick the biggest: what the others must beat."""

    def compute(self, net: "Module", inputs: "Mapping[str, Tensor]", loss: Loss) -> float:
        return float(sum(parameter.numel() for parameter in net.parameters()))


def _layers(net: "Module") -> "Iterator[Module]":
    from torch import nn

    return (module for module in net.modules() if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d))


def _saliency(net: "Module") -> float:
    weights = [layer.get_parameter("weight") for layer in _layers(net)]
    return sum((float((w.detach() * w.grad).abs().sum()) for w in weights if w.grad is not None), 0.0)
