"""A residual net for tables (Gorishniy et al., 2021): blocks of two linear layers, each added to its input."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.column_layout import NET_SPACE, ColumnLayout, NetSchema, n_dense_parameters
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class ResnetMlpSchema(NetSchema):
    width = whole(load_default=128, doc="The units that pass from block to block.")
    hidden_width = whole(load_default=256, doc="The units within a block.")
    blocks = whole(1, 100, load_default=2, doc="The residual blocks.")


class ResnetMlp(NetFamily):
    schema = ResnetMlpSchema
    net = "keirin.families.resnet_mlp.net:ResnetMlpNet"
    has_fixed_step = True
    space: Mapping[str, Any] = {
        "width": [64, 96, 128, 192],
        "hidden_width": [64, 128, 256],
        "blocks": [1, 2, 3],
        **NET_SPACE,
    }

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        layout, width = ColumnLayout(shape, params), int(params["width"])
        block = 2 * width + n_dense_parameters([width, params["hidden_width"], width], batch_norm=False)
        ends = n_dense_parameters([layout.d_encoded, width, shape.d_out], batch_norm=True)
        return layout.n_parameters + ends + int(params["blocks"]) * block
