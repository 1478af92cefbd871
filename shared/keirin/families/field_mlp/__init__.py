"""An embedding for each field, scaled by its value, then Linear, BatchNorm, ReLU and Dropout for each width."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import StrictSchema, whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.column_layout import n_dense_parameters
from keirin.nets.blocks.params import dropout_field, widths_field
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_WIDTHS = [8, 16, 24, 32, *range(48, 257, 16), 384, 512]  # four layers of these 20 make 160,000 nets


class FieldMlpSchema(StrictSchema):
    widths = widths_field(128, 128)
    embedding = whole(load_default=10, doc="The numbers that stand for each field, which is a column.")
    dropout = dropout_field(0.0)


class FieldMlp(NetFamily):
    schema = FieldMlpSchema
    net = "keirin.families.field_mlp.net:FieldMlpNet"
    space: Mapping[str, Any] = {"widths": {"each": _WIDTHS, "length": 4}}

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        n_plain = shape.n_numeric - len(shape.field_values)
        sizes = [(n_plain + len(shape.cardinalities)) * params["embedding"], *params["widths"], shape.d_out]
        n_vectors = n_plain + sum(shape.cardinalities)
        return n_vectors * int(params["embedding"]) + n_dense_parameters(sizes, batch_norm=True)
