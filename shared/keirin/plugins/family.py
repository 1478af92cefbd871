"""A family turns parameters into a net, or into a learner of its own. Its module must import without torch."""

from typing import TYPE_CHECKING, Protocol, TypeVar

from keirin.plugins.definition import Definition, Params
from keirin.plugins.learner import Arrays, Fold, Learner, ModelContext, Predict, TrainingContext
from keirin.plugins.shapes import Shape

if TYPE_CHECKING:
    from marshmallow import Schema
    from torch.nn import Module


_ShapeT = TypeVar("_ShapeT", bound=Shape, contravariant=True)


class Family(Protocol[_ShapeT]):
    """A family of nets, which Keirin trains and runs. It may also have:

    - `takes`: "images" or "bytes". Without it, it takes a table. The params for bytes must have `max_bytes` and
      `column`.
    - `training(params)`: training settings that suit it, for the keys that a definition leaves out.
    - `space`: what a search of it varies by default, written as in a spec. Without it, `lr` and `weight_decay`.
    - `settle(params, shape)`: for images and bytes, the params with what depends on the data filled in. It raises
      marshmallow's ValidationError for those that do not fit the data.
    """

    @property
    def schema(self) -> "type[Schema]":
        """Checks a definition's `params` and fills in their defaults."""

    def n_parameters(self, params: Params, shape: _ShapeT) -> int:
        """How many weights `build` would train."""

    def build(self, params: Params, shape: _ShapeT) -> "Module":
        """Make the net, drawing only on torch's global generator. Import torch here.

        All that training changes must be in its `state_dict`. In training it may return (n_members, n_rows, d_out),
        and each member then has its own loss. Its last linear layer should be named `output`, so that a job with
        other classes can start from it.
        """


class LearnerFamily(Protocol):
    """A family that trains and predicts by itself, on a table. It has no `build`, and may also have:

    - `training` and `space`, as a `Family` may.
    - `tasks`: which of binary, multiclass and regression it suits. Without it, all.
    - `training_keys`: the training settings that its learner obeys, beyond loss, epochs, patience and class_weights.
    - `losses`: the names of the losses that it can minimise. Without it, cross_entropy and mse. If it lacks the
      task's usual loss, the first that suits the task is the default.
    """

    @property
    def schema(self) -> "type[Schema]":
        """Checks a definition's `params` and fills in their defaults."""

    def learner(self, definition: Definition, fold: Fold, context: TrainingContext) -> Learner:
        """One that has not trained yet."""

    def open(self, params: Params, weights: Arrays, context: ModelContext) -> Predict:
        """`weights` are those that one fold's learner gave up."""
