"""A score guesses how good a net will be without training it. Its module must import without torch."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


class Score(Protocol):
    def compute(self, net: "Module", inputs: "Mapping[str, Tensor]", loss: "Callable[[Tensor], Tensor]") -> float:
        """Higher is better. The net is new, and may be changed.

        `inputs` are its arguments for a batch of training rows, and `loss` gives the mean loss of its outputs.
        """
