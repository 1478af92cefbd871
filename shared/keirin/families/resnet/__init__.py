"""A residual net (He et al., 2016): each stage is a convolution and a pool, and then blocks that add to their input."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.staged import STAGES_SPACE, Staged, StagesSchema
from keirin.plugins.definition import Params


class ResnetSchema(StagesSchema):
    blocks = whole(1, 16, load_default=1, doc="The residual blocks in each stage, each of two convolutions.")


class Resnet(Staged):
    schema = ResnetSchema
    space: Mapping[str, Any] = {"blocks": [1, 2], **STAGES_SPACE}
    is_residual = True

    def n_convolutions(self, params: Params) -> int:
        return int(2 * params["blocks"])
