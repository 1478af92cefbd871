"""A convnet along the time of a sound's log-mel frames, pooled over the whole clip."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from keirin.checks import StrictSchema, number, text, whole
from keirin.data.profile import Profile
from keirin.families.contents import content_column
from keirin.families.net import NetFamily
from keirin.nets.blocks.params import dropout_field
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params
from keirin.plugins.learner import Inputs

if TYPE_CHECKING:
    from torch import device

    from keirin.nets.feeds import Feed

KERNEL = 5


class MelConvnetSchema(StrictSchema):
    column = text(load_default=None, doc="A table's column of sounds. Left out, it is the first.")
    width = whole(1, 1024, load_default=96, doc="The channels of each convolution.")
    blocks = whole(0, 12, load_default=3, doc="The residual convolutions.")
    dropout = dropout_field(0.2)
    masking = number(
        least=0, most=0.5, load_default=0.12, doc="The share of the bands and of the time that training may hide."
    )
    stretch = number(least=0, most=0.5, load_default=0.2, doc="How much training may speed a clip up or slow it down.")


class MelConvnet(NetFamily):
    takes, why_no_onnx = "audio", "hears sounds"
    schema = MelConvnetSchema
    net = "keirin.families.mel_convnet.net:MelConvnetNet"
    space: Mapping[str, Any] = {
        "width": [64, 96, 160],
        "blocks": [2, 3, 5],
        "masking": [0.0, 0.12, 0.25],
        "lr": {"float": [0.001, 0.008], "log": True},
    }

    def training(self, params: Params) -> dict[str, Any]:
        return {"lr": 0.003, "batch_size": 16, "weight_decay": 0.1, "warmup": 0.1, "clip_norm": 1.0}

    def settle_on(self, params: Params, profile: Profile) -> Params:
        return {**params, "column": content_column(params["column"], profile, "audio")}

    def n_parameters(self, params: Params, shape: ByteShape) -> int:
        from keirin.data.media.log_mel import N_BANDS

        d = params["width"]
        return int(
            (KERNEL * N_BANDS + 1) * d + params["blocks"] * (KERNEL * d + 3) * d + 2 * d + (2 * d + 1) * shape.d_out
        )

    def feed(self, params: Params, inputs: Inputs, device: "device", *held: Any) -> "Feed":
        from keirin.data.encoding.raw_inputs import input_key
        from keirin.nets.feeds import ByteFeed

        contents = inputs[input_key("audio", params["column"])]
        return ByteFeed(contents, int(contents.lengths().max(initial=0)), device)
