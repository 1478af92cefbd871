"""The base of the families whose nets are stages that each halve the image and widen it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from marshmallow import fields, validate

from keirin.checks import StrictSchema, described, flag, whole
from keirin.families.net import NetFamily
from keirin.nets.blocks.params import activation_field, dropout_field
from keirin.plugins import ImageShape
from keirin.plugins.definition import Params, TrainingSpec

if TYPE_CHECKING:
    from torch.nn import Module

USUAL_RESOLUTION = 64  # on a CPU, more pixels cost a net from scratch more than they teach it
STAGES_SPACE = {
    "width": [16, 24, 32, 48],
    "lr": {"float": [0.003, 0.03], "log": True},
    "weight_decay": {"float": [0.02, 0.4], "log": True},
    "crop": [0.0, 0.06, 0.125],
    "cutout": [0.0, 0.25, 0.4],
    "flip": [True, False],
}
_LAST_SIDE = 4
_NARROWEST = 16


class StagesSchema(StrictSchema):
    width = whole(
        4,
        1024,
        load_default=32,
        doc="The channels of the third stage from the end, if `widths` is left out. Each later stage has "
        "twice as many.",
    )
    widths = fields.List(
        whole(1, 4096),
        load_default=None,
        validate=validate.Length(1, 10, error="Give {min} to {max} stages."),
        metadata=described(
            "Each stage's channels. Left out, there are stages until the image is at most 4 pixels wide."
        ),
    )
    resolution = whole(
        4, 1024, load_default=None, doc="Larger images are shrunk until this is their longer side. Left out, it is 64."
    )
    activation = activation_field(["relu", "gelu", "silu"], default="silu")
    dropout = dropout_field(0.0)
    mirror_average = flag(
        load_default=False, doc="Predicts the mean of the image and its mirror image. It needs `flip` in training."
    )


class Convolution(NamedTuple):
    n_weights: int
    n_channels: int
    n_points: int  # at which it is applied


class Staged(NetFamily):
    takes = "images"
    derived_params = ("widths",)
    has_fixed_step = True
    is_residual: bool

    def n_convolutions(self, params: Params) -> int:
        """In each stage, after the one that opens it."""
        raise NotImplementedError

    def training(self, params: Params) -> dict[str, Any]:
        return {"optimizer": "muon", "lr": 0.01, "batch_size": 64, "weight_decay": 0.1, "warmup": 0.1}

    def settle(self, params: Params, shape: ImageShape) -> dict[str, Any]:
        """Larger images get more stages, the added ones narrower, so that the last sees the whole image."""
        resolution = min(params["resolution"] or USUAL_RESOLUTION, max(shape.height, shape.width))
        n_stages = max(((resolution - 1) // _LAST_SIDE).bit_length(), 1)
        narrowest = min(_NARROWEST, params["width"])
        widths = [max(4 * params["width"] >> from_end, narrowest) for from_end in reversed(range(n_stages))]
        return {**params, "resolution": resolution, "widths": params["widths"] or widths}

    def under_training(self, params: Params, training: TrainingSpec) -> Params:
        return {**params, "mirror_average": params["mirror_average"] and training.flip}

    def size_seen(self, params: Params, height: int, width: int) -> tuple[int, int]:
        factor = min(params["resolution"] / max(height, width), 1)
        return max(round(height * factor), 1), max(round(width * factor), 1)

    def n_parameters(self, params: Params, shape: ImageShape) -> int:
        of_stages = sum(conv.n_weights + 2 * conv.n_channels for conv in self._convolutions(params, shape))
        return int(of_stages + (params["widths"][-1] + 1) * shape.d_out)

    def n_multiplications(self, params: Params, shape: ImageShape) -> int:
        """For one image, forward."""
        return sum(conv.n_weights * conv.n_points for conv in self._convolutions(params, shape))

    def build(self, params: Params, shape: ImageShape) -> "Module":
        from keirin.nets.blocks.stage_net import StageNet

        return StageNet(params, shape, n_convolutions=self.n_convolutions(params), is_residual=self.is_residual)

    def _convolutions(self, params: Params, shape: ImageShape) -> Iterator[Convolution]:
        (height, width), d_in = self.size_seen(params, shape.height, shape.width), shape.channels
        for d_out in params["widths"]:
            yield Convolution(9 * d_in * d_out, d_out, height * width)
            height, width, d_in = -(-height // 2), -(-width // 2), d_out
            yield from [Convolution(9 * d_out * d_out, d_out, height * width)] * self.n_convolutions(params)
