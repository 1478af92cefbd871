"""A layer is written `{type: conv, channels: 32}`, or as its type alone. This checks what holds for any images."""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load

from keirin.checks import StrictSchema, described, whole
from keirin.errors import quoted, suggest
from keirin.nets.blocks.params import dropout_field

Layer = str | Mapping[str, Any]  # once loaded, only a type that has no settings stands alone

_MOST_LAYERS = 200
_MOST_CHANNELS = 4096
_LARGEST_WINDOW = 64


class _Plain(StrictSchema):
    type = fields.String()


class _Padded(_Plain):
    padding = whole(
        0,
        _LARGEST_WINDOW,
        doc="In pixels. Left out, a convolution with an odd kernel keeps the size, and nothing else is padded.",
    )


class _Conv(_Padded):
    channels = whole(1, _MOST_CHANNELS, required=True, doc="Of its output.")
    kernel = whole(1, _LARGEST_WINDOW, load_default=3, doc="The side of its window.")
    stride = whole(1, _LARGEST_WINDOW, load_default=1, doc="The pixels between two windows.")
    groups = whole(1, _MOST_CHANNELS, load_default=1, doc="Into which the channels are split.")

    @pre_load
    def _refuse_named_padding(self, given: Mapping[str, Any], **_: Any) -> Mapping[str, Any]:
        if given.get("padding") in ("same", "valid"):
            advice = 'Give a number of pixels: 0 is "valid". Left out, it is "same" for an odd kernel.'
            raise ValidationError(advice, "padding")
        return given

    @post_load
    def _complete(self, layer: dict[str, Any], **_: Any) -> dict[str, Any]:
        kernel, channels, groups = layer["kernel"], layer["channels"], layer["groups"]
        padding = layer.setdefault("padding", kernel // 2 if kernel % 2 else 0)
        if padding >= kernel:
            raise ValidationError(f"{padding} is too wide for a kernel of {kernel}: use 0 to {kernel - 1}.", "padding")
        if channels % groups:
            raise ValidationError(f"{groups} does not divide its {channels} channels. Use one that does.", "groups")
        return layer


class _Pool(_Padded):
    size = whole(1, _LARGEST_WINDOW, load_default=2, doc="The side of its window.")
    stride = whole(1, _LARGEST_WINDOW, doc="Left out, it is `size`.")

    @post_load
    def _complete(self, layer: dict[str, Any], **_: Any) -> dict[str, Any]:
        size, padding = layer["size"], layer.setdefault("padding", 0)
        if padding > size // 2:
            raise ValidationError(f"{padding} is too wide for a size of {size}: use 0 to {size // 2}.", "padding")
        layer.setdefault("stride", size)
        return layer


class _Residual(_Plain):
    channels = whole(
        1,
        _MOST_CHANNELS,
        load_default=None,
        doc="Left out, those of its input. It is two convolutions with batch norm and ReLU, added to the input.",
    )
    stride = whole(1, _LARGEST_WINDOW, load_default=1, doc="Of its first convolution.")


class _GroupNorm(_Plain):
    groups = whole(1, _MOST_CHANNELS, load_default=8, doc="Into which the channels are split.")


class _Dropout(_Plain):
    rate = dropout_field(0.5)


class _Dense(_Plain):
    width = whole(1, 65_536, required=True, doc="Of its output. It flattens first if need be.")


_SCHEMAS: dict[str, type[StrictSchema]] = {
    "conv": _Conv,
    "residual": _Residual,
    "max_pool": _Pool,
    "average_pool": _Pool,
    "global_max_pool": _Plain,
    "global_average_pool": _Plain,
    "batch_norm": _Plain,
    "group_norm": _GroupNorm,
    "layer_norm": _Plain,
    "relu": _Plain,
    "gelu": _Plain,
    "silu": _Plain,
    "tanh": _Plain,
    "dropout": _Dropout,
    "flatten": _Plain,
    "dense": _Dense,
}
_NEED_IMAGES = ("conv", "residual", "max_pool", "average_pool", "global_max_pool", "global_average_pool")
_MAKE_VECTORS = ("global_max_pool", "global_average_pool", "flatten", "dense")

_DEFAULT: list[Layer] = [
    *({"type": "conv", "channels": 32}, "batch_norm", "relu", "max_pool"),
    *({"type": "conv", "channels": 64}, "batch_norm", "relu", "max_pool"),
]


def spelled_out(layer: Layer) -> Mapping[str, Any]:
    return {"type": layer} if isinstance(layer, str) else layer


def _load_layer(given: Any) -> Layer:
    if not isinstance(given, str | Mapping) or not isinstance(kind := spelled_out(given).get("type"), str):
        raise ValidationError('Expected a type, such as "relu", or keys such as {"type": "conv", "channels": 32}.')
    if kind not in _SCHEMAS:
        raise ValidationError(f"{quoted(kind)} is not a type of layer. {suggest(kind, _SCHEMAS)}")
    try:
        layer: dict[str, Any] = _SCHEMAS[kind]().load(spelled_out(given))
    except ValidationError as error:
        problems = error.messages_dict.items()
        raise ValidationError({key: [f"In this {kind}: {' '.join(texts)}"] for key, texts in problems}) from None
    return layer if len(layer) > 1 else kind


def _load_layers(given: Any) -> list[Layer]:
    if not isinstance(given, list | tuple):
        raise ValidationError('Expected a list of layers, such as [{"type": "conv", "channels": 32}, "relu"].')
    if len(given) > _MOST_LAYERS:
        raise ValidationError(f"A net takes at most {_MOST_LAYERS} layers.")
    layers: list[Layer] = []
    problems: dict[int, Any] = {}
    flattener = None
    for index, entry in enumerate(given):
        try:
            layers.append(_load_layer(entry))
        except ValidationError as error:
            problems[index] = error.messages
            continue
        kind = spelled_out(layers[-1])["type"]
        if flattener and kind in _NEED_IMAGES:
            problems[index] = [f"This {kind} needs an image, but {flattener} has made a vector. Move it before that."]
        elif not flattener and kind in _MAKE_VECTORS:
            flattener = f"layers[{index}] ({kind})"
    if problems:
        raise ValidationError(problems)
    return layers


class LayersSchema(StrictSchema):
    layers = fields.Function(
        deserialize=_load_layers,
        load_default=lambda: _load_layers(_DEFAULT),
        metadata=described(
            "Up to 200 layers, each a `type` with its settings, or just the type's name. Left out, it is two "
            "small stages."
        ),
    )
