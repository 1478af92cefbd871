"""A loss is what training minimises. Its module must import without torch."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor


class Loss(Protocol):
    @property
    def tasks(self) -> tuple[str, ...]:
        """Which of binary, multiclass and regression it suits."""

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Return each row's loss, (n_rows,).

        `outputs` is (n_rows, d_out). `targets` is int64 (n_rows,) for classes, and the standardised
        quantity as float32 (n_rows, 1) for a regression. It is also called once on the whole validation part.
        """
