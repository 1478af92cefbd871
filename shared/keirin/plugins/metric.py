"""A metric scores the predictions for a whole part of a dataset."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray


class Metric(Protocol):
    """Every installed metric that suits the task is computed at every epoch of every job, so it should be quick.

    One that raises is logged and left out, and fails only the jobs that it decides.
    """

    @property
    def tasks(self) -> tuple[str, ...]:
        """Which of binary, multiclass and regression it suits."""

    @property
    def maximize(self) -> bool:
        """Whether a higher value is better."""

    @property
    def perfect(self) -> float:
        """The value that no model can beat; plus or minus infinity if there is none."""

    def compute(
        self,
        truth: "NDArray[float64]",
        predicted: "NDArray[float64]",
        positive: int | None,
        weights: "NDArray[float64] | None" = None,
    ) -> float:
        """Return the value, or NaN where it is undefined.

        For classes, `truth` (n_rows,) holds class indices and `predicted` (n_rows, n_classes) holds
        probabilities; `positive` is the positive class's index in a binary task. For a regression both
        are (n_rows,), in the label's own unit. `weights` (n_rows,) is passed only for a dataset with row weights.
        """
