"""What builds a backbone, as JSON. One may come from any user's model file, so it holds only sizes and choices."""

import json
from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from keirin.checks import StrictSchema, choice, input_error, number, whole
from keirin.data.media.log_mel import N_BANDS
from keirin.errors import InputError

_WIDEST = 8192
_DEEPEST = 64


def _per_stage(most: int) -> fields.List[int]:
    return fields.List(whole(1, most), validate=validate.Length(1, 5, error="Expected {min} to {max} stages."))


_ACTIVATIONS = ["gelu", "gelu_new", "gelu_pytorch_tanh", "quick_gelu", "relu", "silu", "swish"]


class _Config(StrictSchema):
    num_channels = whole(3, 3)
    hidden_act = choice(_ACTIVATIONS)


class _Layers(StrictSchema):
    hidden_size = whole(1, _WIDEST)
    num_hidden_layers = whole(1, _DEEPEST)
    num_attention_heads = whole(1, 64)


class _Transformer(_Layers, _Config):
    image_size = whole(8, 1024)
    patch_size = whole(8, 64)  # smaller ones make more tokens than attention can afford
    layer_norm_eps = number(above=0)
    qkv_bias = fields.Boolean()


class _Vit(_Transformer):
    intermediate_size = whole(1, 4 * _WIDEST)


class _Dinov2(_Transformer):
    mlp_ratio = whole(1, 16)
    use_swiglu_ffn = fields.Boolean()


class _Staged(_Config):
    hidden_sizes = _per_stage(_WIDEST)
    depths = _per_stage(_DEEPEST)


class _Resnet(_Staged):
    embedding_size = whole(1, 512)
    layer_type = choice(["basic", "bottleneck"])
    downsample_in_first_stage = fields.Boolean()
    downsample_in_bottleneck = fields.Boolean()


class _Convnext(_Staged):
    num_stages = whole(1, 5)
    patch_size = whole(2, 16)
    layer_norm_eps = number(above=0)


class _ScaledConvnext(_Convnext):
    layer_scale_init_value = number(least=0)  # 0 leaves the scales out


class _Bert(_Layers):
    hidden_act = choice(_ACTIVATIONS)
    intermediate_size = whole(1, 4 * _WIDEST)
    layer_norm_eps = number(above=0)
    max_position_embeddings = whole(8, 8192)
    type_vocab_size = whole(1, 16)
    vocab_size = whole(1, 2**20)


class _Whisper(StrictSchema):
    activation_function = choice(_ACTIVATIONS)
    d_model = whole(2, _WIDEST)
    encoder_ffn_dim = whole(1, 4 * _WIDEST)
    encoder_layers = whole(1, _DEEPEST)
    encoder_attention_heads = whole(1, 64)
    max_source_positions = whole(50, 1500)
    num_mel_bins = whole(N_BANDS, N_BANDS)


_OF_IMAGES: dict[str, type[Schema]] = {
    "convnext": _ScaledConvnext,
    "convnextv2": _Convnext,
    "deit": _Vit,
    "dinov2": _Dinov2,
    "resnet": _Resnet,
    "vit": _Vit,
}
_CONFIGS = _OF_IMAGES | {"bert": _Bert, "whisper": _Whisper}
_PER_CHANNEL = validate.Length(equal=3, error="Expected a number for each of {equal} channels.")


class _OfImages(StrictSchema):
    model_type = choice(_OF_IMAGES, required=True)
    config = fields.Dict(required=True)
    mean = fields.List(number(), required=True, validate=_PER_CHANNEL)
    std = fields.List(number(above=0), required=True, validate=_PER_CHANNEL)


class _OfText(StrictSchema):
    model_type = choice(["bert"], required=True)
    config = fields.Dict(required=True)
    tokenizer = fields.String(required=True)


class _OfAudio(StrictSchema):
    model_type = choice(["whisper"], required=True)
    config = fields.Dict(required=True)


_DESCRIPTIONS: dict[str, type[Schema]] = {"image": _OfImages, "text": _OfText, "audio": _OfAudio}


def checked(description: Any, kind: str) -> dict[str, Any]:
    try:
        known: dict[str, Any] = _DESCRIPTIONS[kind]().load(description)
    except ValidationError as error:
        raise input_error(error.messages) from None
    try:
        return {**known, "config": _CONFIGS[known["model_type"]]().load(known["config"])}
    except ValidationError as error:
        raise input_error({"config": error.messages}) from None


def describe(config: Mapping[str, Any], preprocessor: str, kind: str) -> dict[str, Any]:
    """From the hub's two files. Dropout rates are among what is left behind."""
    model_type = config.get("model_type")
    kept = _CONFIGS.get(str(model_type), _Config)().fields
    described = {"model_type": model_type, "config": {key: config[key] for key in kept if key in config}}
    if kind == "image":
        return _with_colours(described, json.loads(preprocessor))
    return checked(described | ({"tokenizer": preprocessor} if kind == "text" else {}), kind)


def _with_colours(described: dict[str, Any], preprocessor: Mapping[str, Any]) -> dict[str, Any]:
    mean, std = preprocessor.get("image_mean"), preprocessor.get("image_std")
    if not preprocessor.get("do_normalize", True):
        mean, std = [0.0] * 3, [1.0] * 3
    description = checked(described | {"mean": mean, "std": std}, "image")
    white = 255 * preprocessor.get("rescale_factor", 1 / 255) if preprocessor.get("do_rescale", True) else 255
    if not white > 0:
        raise InputError("rescale_factor must be above 0.")
    return description | {key: [value / white for value in description[key]] for key in ("mean", "std")}
