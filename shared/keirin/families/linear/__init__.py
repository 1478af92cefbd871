"""Ridge or logistic regression. Each epoch fits it under a weaker penalty, so the best epoch chooses the penalty."""

from collections.abc import Mapping, Sequence
from typing import Any

from keirin.checks import StrictSchema, number
from keirin.families.base import BaseFamily
from keirin.families.net import NetFamily
from keirin.learning.context import ChunkContext
from keirin.nets.blocks.column_layout import FIXED_ENCODINGS, ColumnLayout
from keirin.nets.blocks.params import encoding_field
from keirin.plugins import Definition, Fold, Learner, TableShape
from keirin.plugins.definition import Params


class LinearSchema(StrictSchema):
    numeric_encoding = encoding_field(FIXED_ENCODINGS, default="robust")
    l2 = number(
        above=0,
        most=1e12,
        load_default=300.0,
        doc="The penalty in the first epoch, against the loss summed over the rows.",
    )
    l2_factor = number(above=0, most=1, load_default=0.4, doc="What each further epoch multiplies the penalty by.")


class Linear(NetFamily):
    """It predicts and is exported as a net, but has a solver of its own."""

    schema = LinearSchema
    net = "keirin.families.linear.net:LinearNet"
    is_net = False
    training_keys: Sequence[str] = BaseFamily.training_keys
    tasks, losses = BaseFamily.tasks, BaseFamily.losses
    space: Mapping[str, Any] = {"numeric_encoding": list(FIXED_ENCODINGS), "l2": {"float": [100, 3000], "log": True}}

    def training(self, params: Params) -> dict[str, Any]:
        return {"epochs": 12, "patience": 2}

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        layout = ColumnLayout(shape, params, d_embedding=0)
        return (layout.d_encoded + sum(layout.large.values()) + 1) * shape.d_out

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Learner:
        from keirin.families.linear.learner import LinearLearner

        return LinearLearner(self.new_net(definition.params, fold.shape), definition, fold, context)
