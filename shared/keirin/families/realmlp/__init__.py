"""RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024): an MLP with many small changes, tuned together."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from keirin.checks import StrictSchema, number
from keirin.families.net import NetFamily
from keirin.learning.context import ChunkContext
from keirin.nets.blocks.column_layout import FIXED_ENCODINGS, ColumnLayout, n_dense_parameters
from keirin.nets.blocks.params import (
    activation_field,
    dropout_field,
    encoding_field,
    frequency_scale_field,
    widths_field,
)
from keirin.plugins import Definition, Fold, Learner, TableShape
from keirin.plugins.definition import Params


class RealMlpSchema(StrictSchema):
    widths = widths_field(256, 256, 256)
    activation = activation_field(["mish", "selu"], default="mish")
    dropout = dropout_field(0.15)
    numeric_encoding = encoding_field([*FIXED_ENCODINGS, "periodic"], default="periodic")
    frequency_scale = frequency_scale_field(0.1)
    scale_lr_factor = number(
        least=0, most=100, load_default=6.0, doc="How much faster than the weights the inputs' scales learn."
    )


def layout_of(params: Params, shape: TableShape) -> ColumnLayout:
    return ColumnLayout(shape, params, most_one_hot=9, d_embedding=8, d_periodic=3)


class RealMlp(NetFamily):
    schema = RealMlpSchema
    net = "keirin.families.realmlp.net:RealMlpNet"
    space: Mapping[str, Any] = {
        "widths": {"each": [64, 128, 256], "length": [2, 3]},
        "activation": ["mish", "selu"],
        "dropout": [0.0, 0.05, 0.15, 0.3, 0.5],
        "frequency_scale": {"float": [0.05, 5], "log": True},
        "scale_lr_factor": {"float": [1, 10], "log": True},
        "lr": {"float": [0.02, 0.3], "log": True},
        "weight_decay": {"float": [0.002, 0.1], "log": True},
    }

    def training(self, params: Params) -> dict[str, Any]:
        return {"lr": 0.07, "weight_decay": 0.02, "schedule": "coslog4"}

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        layout, widths = layout_of(params, shape), list(params["widths"])
        of_layers = n_dense_parameters([layout.d_encoded, *widths, shape.d_out], batch_norm=False)
        return layout.n_parameters + layout.d_encoded + of_layers + int(sum(widths))

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Learner:
        from keirin.families.realmlp.learner import RealMlpLearner

        build, feed = partial(self.new_net, definition.params, fold.shape), partial(self.feed, definition.params)
        return RealMlpLearner(definition, fold, context, build=build, feed=feed)
