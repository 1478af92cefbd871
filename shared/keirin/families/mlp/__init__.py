"""The multilayer perceptron: encoded columns, then Linear, BatchNorm, activation and Dropout for each width."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from marshmallow import fields, validate

from keirin.families.columns import NUMERIC_ENCODINGS, ColumnLayout
from keirin.plugins import TableShape
from keirin.spec.checks import StrictSchema, choice, number, whole

if TYPE_CHECKING:
    from torch.nn import Module


class MlpSchema(StrictSchema):
    widths = fields.List(
        whole(),
        load_default=lambda: [256, 256],
        validate=validate.Length(max=100, error="A net takes at most {max} layers."),
    )
    activation = choice(["relu", "gelu", "silu", "tanh"], load_default="relu")
    dropout = number(least=0, below=1, load_default=0.0)
    batch_norm = fields.Boolean(load_default=False)
    numeric_encoding = choice(NUMERIC_ENCODINGS, load_default="standard")


class Mlp:
    schema = MlpSchema

    def n_parameters(self, params: Mapping[str, Any], shape: TableShape) -> int:
        layout = ColumnLayout(shape, params["numeric_encoding"])
        sizes: list[int] = [layout.d_encoded, *params["widths"], shape.d_out]
        linear = sum((d_in + 1) * d_out for d_in, d_out in pairwise(sizes))
        norms = 2 * sum(sizes[1:-1]) if params["batch_norm"] else 0
        return layout.n_parameters + linear + norms

    def build(self, params: Mapping[str, Any], shape: TableShape) -> "Module":
        from keirin.families.mlp.net import MlpNet

        return MlpNet(shape, **params)
