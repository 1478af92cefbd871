"""A plain convolutional net: each stage is a convolution and a pool, and then more convolutions."""

from collections.abc import Mapping
from typing import Any

from keirin.families.stages import Staged, StagesSchema
from keirin.spec.checks import whole


class ConvnetSchema(StagesSchema):
    depth = whole(1, 8, load_default=2, doc="Convolutions in each stage.")


class Convnet(Staged):
    schema = ConvnetSchema
    is_residual = False

    def n_convolutions(self, params: Mapping[str, Any]) -> int:
        return int(params["depth"] - 1)
