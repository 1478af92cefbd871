"""TabM (Gorishniy et al., 2024), in its mini form: several MLPs that share all their hidden layers.

Each member has its own scaling of the inputs and its own last layer. They train on their own losses, and predict
their mean.
"""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.column_layout import NET_SPACE, ColumnLayout, NetSchema, n_dense_parameters
from keirin.nets.blocks.params import widths_field
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class TabMSchema(NetSchema):
    widths = widths_field(128, 128)
    members = whole(
        1, 256, load_default=8, doc="The MLPs whose mean is predicted. An epoch costs about as much as that many."
    )


class TabM(NetFamily):
    schema = TabMSchema
    net = "keirin.families.tabm.net:TabMNet"
    has_fixed_step = True
    space: Mapping[str, Any] = {"widths": {"each": [64, 128], "length": [2, 3]}, "members": [4, 8], **NET_SPACE}

    def n_parameters(self, params: Params, shape: TableShape) -> int:
        layout = ColumnLayout(shape, params)
        sizes = [layout.d_encoded, *params["widths"]]
        of_member = layout.d_encoded + n_dense_parameters([sizes[-1], shape.d_out], batch_norm=False)
        return layout.n_parameters + n_dense_parameters(sizes, batch_norm=False) + int(params["members"]) * of_member
