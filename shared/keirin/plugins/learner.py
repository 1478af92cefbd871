"""All that the race sees of a definition in training, and all that it gives one to train on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from keirin.plugins.shapes import Shape
from keirin.targets import Target

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

Arrays = dict[str, "NDArray[Any]"]
Inputs = dict[str, Any]  # a table's `numeric` and `categorical` arrays. Keirin's own nets may get images or bytes
Predict = Callable[[Inputs], "NDArray[Any]"]  # to outputs (n_rows, d_out): logits, or the standardised quantity


@dataclass(frozen=True)
class Part:
    """Encoded rows, which must not be changed. `inputs` has the arrays that `TableShape` describes."""

    inputs: Inputs
    labels: "NDArray[float64]"  # class indices or quantities
    weights: "NDArray[float64] | None" = None  # None: every row counts the same


@dataclass(frozen=True, kw_only=True)
class Fold:
    """The parts' weights are the rows' own times those of the definition's `class_weights`.

    `cache` keeps things between chunks, and may be empty at any. All of the family's definitions and jobs on the
    dataset share it, so put in a value's key any setting that the value depends on.
    """

    train: Part
    validation: Part
    shape: Shape
    target: Target
    cache: dict[Any, Any] = field(default_factory=dict)  # shared by the family's definitions, in this process


@dataclass(frozen=True, kw_only=True)
class TrainingContext:
    seed: int  # of this definition and fold
    threads: int = 1
    device: str = "cpu"
    on_step: Callable[[], None] = lambda: None  # call it at every sign of progress. It raises to abandon the work


@dataclass(frozen=True, kw_only=True)
class ModelContext:
    shape: Shape
    target: Target
    device: str = "cpu"
    on_step: Callable[[], None] = lambda: None


class Learner(Protocol):
    """One definition on one fold. Any chunk may make it anew, on any worker, and restore it."""

    def train_epoch(self, epoch: int) -> float:
        """Train this epoch, counted from 1, and return the training loss. All chance follows the seed and the epoch."""

    def validate(self) -> "NDArray[Any]":
        """The outputs for the validation part, as the family's `open` would give them."""

    def weights(self) -> Arrays:
        """What `open` needs to predict as this learner does now."""

    def checkpoint(self) -> Arrays:
        """What `restore` needs to go on with the same bits as if training had never stopped."""

    def restore(self, checkpoint: Arrays) -> None: ...
