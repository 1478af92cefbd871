"""Losses over a standardised quantity."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


class Mse:
    tasks = ("regression",)

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs - targets).square()[:, 0]


class Mae:
    tasks = ("regression",)

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs - targets).abs()[:, 0]


class Huber:
    """Squared within one standard deviation of the label, linear beyond."""

    tasks = ("regression",)

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import huber_loss

        return huber_loss(outputs, targets, reduction="none")[:, 0]
