"""A plain convolutional net: each stage is a convolution and a pool, and then more convolutions."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.staged import STAGES_SPACE, Staged, StagesSchema
from keirin.plugins.definition import Params


class ConvnetSchema(StagesSchema):
    depth = whole(1, 8, load_default=2, doc="The convolutions in each stage.")


class Convnet(Staged):
    schema = ConvnetSchema
    space: Mapping[str, Any] = {"depth": [1, 2, 3], **STAGES_SPACE}
    is_residual = False

    def n_convolutions(self, params: Params) -> int:
        return int(params["depth"] - 1)
