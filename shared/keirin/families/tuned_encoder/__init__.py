"""A sentence encoder that is fine-tuned together with a new head."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from keirin import limits
from keirin.backbones import BackboneFile
from keirin.checks import StrictSchema, plain_text, text
from keirin.data.profile import Profile
from keirin.families.contents import backbone_for, content_column
from keirin.families.net import NetFamily
from keirin.learning.context import MemberContext
from keirin.nets.blocks.params import dropout_field
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs, Predict

if TYPE_CHECKING:
    from torch import device
    from torch.nn import Module

    from keirin.backbones.base import Backbone
    from keirin.nets.feeds import Feed


class TunedEncoderSchema(StrictSchema):
    column = text(load_default=None, doc="A table's text column. Left out, it is the first.")
    backbone = text(
        load_default=None,
        validate=plain_text,
        doc="One of `KEIRIN_TEXT_BACKBONES`. Left out, it follows the language. It learns at a hundredth of `lr`.",
    )
    dropout = dropout_field(0.1)


class TunedEncoder(NetFamily):
    takes, why_no_onnx = "text", "has a tokenizer"
    schema = TunedEncoderSchema
    space: Mapping[str, Any] = {"dropout": [0.0, 0.1, 0.3], "lr": {"float": [0.003, 0.02], "log": True}}

    def training(self, params: Params) -> dict[str, Any]:
        """The backbone learns at a hundredth of this rate."""
        return {"lr": 0.01, "batch_size": 32, "weight_decay": 0.01, "warmup": 0.1, "clip_norm": 1.0, "epochs": 4}

    def settle_on(self, params: Params, profile: Profile) -> Params:
        column = content_column(params["column"], profile, "text")
        return {**params, "column": column, "backbone": backbone_for(column, params["backbone"], profile)}

    def backbones(self, params: Params) -> list[BackboneFile]:
        return [BackboneFile(params["backbone"], "text", is_frozen=False)]

    def build(self, params: Params, shape: ByteShape) -> "Module":
        from keirin.backbones.loading import fetch

        return _with_head(fetch(params["backbone"], "text"), params, shape.d_out)

    def feed(self, params: Params, inputs: Inputs, device: "device", *held: Any) -> "Feed":
        from keirin.data.encoding.raw_inputs import input_key
        from keirin.nets.feeds import ByteFeed

        return ByteFeed(inputs[input_key("text", params["column"])], limits.CONTENT_BYTES, device)

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.backbones.loading import loads
        from keirin.nets.inference import open_net

        backbone = loads(context.files[self.backbones(params)[0].name], "text", with_weights=False)
        build = partial(_with_head, backbone, params, context.shape.d_out)
        return open_net(build, weights, partial(self.feed, params), context)


def _with_head(backbone: "Backbone", params: Params, d_out: int) -> "Module":
    from keirin.backbones.heads import FineTuned

    return FineTuned(backbone, {"widths": [], **params}, d_out)
