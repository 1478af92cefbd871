"""The multilayer perceptron: encoded columns, then Linear, BatchNorm, activation and Dropout for each width."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import flag
from keirin.families.net import NetFamily
from keirin.learning.context import ChunkContext
from keirin.nets.blocks.column_layout import NET_SPACE, ColumnLayout, NetSchema, n_dense_parameters
from keirin.nets.blocks.params import widths_field
from keirin.plugins import Definition, Fold, Learner, TableShape
from keirin.plugins.definition import Params


class MlpSchema(NetSchema):
    widths = widths_field(256, 256)
    batch_norm = flag(load_default=False, doc="Normalises each hidden layer before its activation.")


class Mlp(NetFamily):
    schema = MlpSchema
    net = "keirin.families.mlp.net:MlpNet"
    has_fixed_step = True
    space: Mapping[str, Any] = {
        "widths": {"each": [64, 128, 256, 384], "length": [1, 2, 3]},
        "batch_norm": [False, True],
        **NET_SPACE,
    }

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        layout = ColumnLayout(shape, params)
        sizes = [layout.d_encoded, *params["widths"], shape.d_out]
        return layout.n_parameters + n_dense_parameters(sizes, batch_norm=params["batch_norm"])

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Learner:
        from keirin.families.mlp.gradients import MlpGradients

        return super().learner(definition, fold, context, gradients=MlpGradients)
