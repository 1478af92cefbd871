"""All that Keirin asks of a family, and what holds for one that does not say. `keirin.plugins` has the public part."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from marshmallow import Schema, ValidationError

from keirin.backbones import BackboneFile
from keirin.data.profile import Profile
from keirin.errors import InputError
from keirin.featurizers import Featurizer
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins import Definition, Fold, Learner
from keirin.plugins.definition import DefinitionSpec, Params, TrainingSpec
from keirin.plugins.learner import Arrays, Inputs, Predict
from keirin.targets import SINGLE_LABEL_TASKS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from keirin.learning.onnx_graph import Graph


@runtime_checkable
class Explains(Protocol):
    """What a family's `open` returns may be this too. Any other model's Shapley values are sampled."""

    @property
    def has_shapley_values(self) -> bool: ...

    def shapley_values(self, inputs: Inputs) -> "NDArray[Any]":
        """(n_rows, n_inputs, d_out), for the numeric inputs and then the categorical ones that are no gap flags.

        They add up to the outputs, less a base that is the same for every row.
        """


class BaseFamily:
    schema: type[Schema]
    takes = "table"  # or images or bytes; or one text or audio input; or contents, which is a table with any of those
    tasks: Sequence[str] = SINGLE_LABEL_TASKS
    space: Mapping[str, Any] = {}
    derived_params: Sequence[str] = ()  # that `settle` works out from those in `space`
    training_keys: Sequence[str] = ("loss", "epochs", "patience", "class_weights")
    losses: Sequence[str] | None = ("cross_entropy", "mse")  # None: all
    is_net = False  # whether Keirin's own learner of nets trains it, as pbt, filters and `start_from` need
    has_fixed_step = False  # whether every step launches the same kernels and anneals nothing, as a CUDA graph needs
    is_thread_safe = False  # whether blocks of rows may be predicted side by side
    holds_rows = False  # whether a model has its training rows in it
    later_params: Mapping[str, Any] = {}  # defaults of those that a release, and so its stored definitions, lacked
    why_no_onnx: str | None = "predicts with code of its own"  # None if it has `to_onnx`

    def training(self, params: Params) -> dict[str, Any]:
        return {}

    def training_defaults(self, params: Params) -> dict[str, Any]:
        return dict(self.training(params))

    def check(self, definition: DefinitionSpec) -> None:
        """Refuse the training settings that it would ignore."""
        name, training = definition.family, definition.training
        for key, default in vars(TrainingSpec()).items():
            if key not in self.training_keys and getattr(training, key) != default:
                is_rate = key == "lr" and "learning_rate" in definition.params
                advice = " Set params.learning_rate instead." if is_rate else ""
                raise ValidationError({"training": {key: [f"Applies to nets, not to {name}.{advice}"]}})
        if self.losses is not None and training.loss not in (None, *self.losses):
            raise ValidationError({"training": {"loss": [f"The family {name} takes only {', '.join(self.losses)}."]}})

    def settle(self, params: Params, shape: Any) -> Params:
        return params

    def settle_on(self, params: Params, profile: Profile) -> Params:
        """In place of `settle`, for a family that takes text, audio or contents."""
        return params

    def under_training(self, params: Params, training: TrainingSpec) -> Params:
        """The params, less what these training settings rule out."""
        return params

    def keeps_directions(self, params: Params, loss: str | None) -> bool:
        """Whether its learner obeys the context's `directions`. Params that are left out have their defaults."""
        return False

    def for_more_rows(self, definition: Definition, n_raced: int, n_rows: int) -> Definition:
        """What a refit trains on `n_rows`, given that `last_epoch` was the best on `n_raced`."""
        return definition

    def n_parameters(self, params: Params, shape: Any) -> int:
        return 0

    def featurizers(self, params: Params) -> Sequence[Featurizer]:
        return []

    def backbones(self, params: Params) -> Sequence[BackboneFile]:
        return []

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext) -> Learner:
        raise NotImplementedError

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        raise NotImplementedError

    def to_onnx(
        self, params: Params, weights: Arrays, context: MemberContext, graph: "Graph", inputs: Mapping[str, str]
    ) -> str:
        """The twin of `open`: adds nodes from the encoded inputs to the outputs, float32 (n_rows, d_out)."""
        raise NotImplementedError

    def measure(self, name: str, definition: Definition, folds: Sequence[Fold], context: ChunkContext) -> float:
        """Before it trains: the `parameters` of one fold, or the `size`, `flops` or `latency` of the whole model."""
        raise InputError(f"the family {definition.family} cannot be held to limits or objectives")
