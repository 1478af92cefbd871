"""A backbone that has learnt from many images, and a new head: on its frozen features, or fine-tuned with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError, fields, validate

from keirin import backbones
from keirin.backbones import RESOLUTIONS, BackboneFile
from keirin.checks import StrictSchema, described, flag, plain_text, text, whole
from keirin.data.encoding.raw_inputs import IMAGES
from keirin.errors import InputError
from keirin.families.net import NetFamily
from keirin.featurizers import MOST_PIECES
from keirin.learning.context import ChunkContext, MemberContext
from keirin.nets.blocks.column_layout import n_dense_parameters
from keirin.nets.blocks.params import dropout_field
from keirin.plugins import Definition, Fold, Learner
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs, Predict
from keirin.plugins.shapes import ImageShape

if TYPE_CHECKING:
    from torch import device
    from torch.nn import Module

    from keirin.learning.onnx_graph import Graph
    from keirin.nets.feeds import Feed

_USUAL_RESOLUTIONS = (168, 224)  # even tiny images gain from being enlarged this far
_PIXELS_PER_PIECE = 128 * 224**2  # a few seconds on one core
_FROZEN = {"lr": 0.001, "batch_size": 64, "weight_decay": 0.01, "epochs": 20}
_FINE_TUNED = {"lr": 0.001, "batch_size": 32, "weight_decay": 0.01, "warmup": 0.1, "clip_norm": 1.0, "epochs": 5}


class PretrainedSchema(StrictSchema):
    # Not checked against the operator's list, because a model must also open where that list is another.
    backbone = text(load_default=None, validate=plain_text, doc="One of `KEIRIN_BACKBONES`. Left out, it is the first.")
    frozen = flag(
        load_default=True,
        doc="Trains only a head on the backbone's features. `false` fine-tunes the backbone too, at a "
        "hundredth of `lr`.",
    )
    resolution = whole(
        *RESOLUTIONS,
        load_default=None,
        doc="The side of a square image as the backbone sees it. Left out, it is the images' own, within 168 and 224.",
    )
    widths = fields.List(
        whole(1, 8192),
        load_default=list,
        validate=validate.Length(max=8, error="A head takes at most {max} layers."),
        metadata=described("The head's hidden layers."),
    )
    dropout = dropout_field(0.0)


@dataclass(frozen=True)
class FrozenBackbone:
    name: str
    resolution: int
    source: str = IMAGES

    @property
    def key(self) -> str:
        return f"{self.name} at {self.resolution}"

    def n_pieces(self, n_rows: int) -> int:
        return min(-(-n_rows * self.resolution**2 // _PIXELS_PER_PIECE), MOST_PIECES)

    def open(self, context: ChunkContext) -> Predict:
        from keirin.families.pretrained.running import open_features

        return open_features(self.name, self.resolution, context)


class Pretrained(NetFamily):
    schema = PretrainedSchema
    space: Mapping[str, Any] = {
        "widths": [[], [256]],
        "dropout": [0.0, 0.2, 0.35, 0.5],
        "lr": {"float": [0.0002, 0.005], "log": True},
        "weight_decay": {"float": [0.01, 2], "log": True},
    }
    takes = "images"

    def training(self, params: Params) -> dict[str, Any]:
        return dict(_FROZEN if params["frozen"] else _FINE_TUNED)

    def settle(self, params: Params, shape: ImageShape) -> dict[str, Any]:
        try:
            backbone = backbones.chosen("image", params["backbone"])
        except InputError as error:
            raise ValidationError({"backbone": [str(error)]}) from None
        least, most = _USUAL_RESOLUTIONS
        resolution = params["resolution"] or min(max(round(sqrt(shape.height * shape.width)), least), most)
        return {**params, "backbone": backbone, "resolution": resolution}

    def n_parameters(self, params: Params, shape: ImageShape) -> int:
        """Those that are known without the backbone: not its own, nor the weights that read its features."""
        return n_dense_parameters([0, *params["widths"], shape.d_out], batch_norm=False)

    def build(self, params: Params, shape: ImageShape) -> "Module":
        from keirin.backbones.heads import FineTuned
        from keirin.backbones.loading import fetch

        return FineTuned(fetch(params["backbone"], "image", resolution=params["resolution"]), params, shape.d_out)

    def feed(self, params: Params, inputs: Inputs, device: "device", *held: Any) -> "Feed":
        from keirin.nets.feeds import images_per_batch

        feed = super().feed(params, inputs, device, *held)
        feed.rows_per_batch = images_per_batch(params["resolution"] ** 2, device)  # it enlarges small images
        return feed

    def featurizers(self, params: Params) -> list[FrozenBackbone]:
        return [FrozenBackbone(params["backbone"], params["resolution"])] if params["frozen"] else []

    def backbones(self, params: Params) -> list[BackboneFile]:
        return [BackboneFile(params["backbone"], "image", params["frozen"])]

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Learner:
        from keirin.families.pretrained.running import head_learner

        for frozen in self.featurizers(definition.params):
            return head_learner(definition, fold, context, frozen.key)
        return super().learner(definition, fold, context)

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.families.pretrained.running import open_fine_tuned, open_head

        for frozen in self.featurizers(params):
            return open_head(params, weights, context, frozen.key)
        return open_fine_tuned(params, weights, context, partial(self.feed, params))

    def to_onnx(
        self, params: Params, weights: Arrays, context: MemberContext, graph: "Graph", inputs: Mapping[str, str]
    ) -> str:
        backbones.check_installed()
        from keirin.families.pretrained import onnx_nodes

        for frozen in self.featurizers(params):
            return onnx_nodes.frozen(params, weights, context, graph, inputs, frozen.key)
        return onnx_nodes.fine_tuned(params, weights, context, graph, inputs)
