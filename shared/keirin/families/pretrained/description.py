"""What builds a backbone, as JSON. One may come from any user's model file, so it holds only sizes and choices."""

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from keirin.checks import StrictSchema, choice, input_error, number, whole
from keirin.errors import InputError

_WIDEST = 8192
_DEEPEST = 64


def _per_stage(most: int) -> fields.List[int]:
    return fields.List(whole(1, most), validate=validate.Length(1, 5, error="Expected {min} to {max} stages."))


class _Config(StrictSchema):
    num_channels = whole(3, 3)
    hidden_act = choice(["gelu", "gelu_new", "gelu_pytorch_tanh", "quick_gelu", "relu", "silu", "swish"])


class _Transformer(_Config):
    hidden_size = whole(1, _WIDEST)
    num_hidden_layers = whole(1, _DEEPEST)
    num_attention_heads = whole(1, 64)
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


_CONFIGS: dict[str, type[Schema]] = {
    "convnext": _ScaledConvnext,
    "convnextv2": _Convnext,
    "deit": _Vit,
    "dinov2": _Dinov2,
    "resnet": _Resnet,
    "vit": _Vit,
}
_PER_CHANNEL = validate.Length(equal=3, error="Expected a number for each of {equal} channels.")


class _Description(StrictSchema):
    model_type = choice(_CONFIGS, required=True)
    config = fields.Dict(required=True)
    mean = fields.List(number(), required=True, validate=_PER_CHANNEL)
    std = fields.List(number(above=0), required=True, validate=_PER_CHANNEL)


def checked(description: Any) -> dict[str, Any]:
    try:
        known: dict[str, Any] = _Description().load(description)
    except ValidationError as error:
        raise input_error(error.messages) from None
    try:
        return {**known, "config": _CONFIGS[known["model_type"]]().load(known["config"])}
    except ValidationError as error:
        raise input_error({"config": error.messages}) from None


def describe(config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> dict[str, Any]:
    """From the hub's two files. Dropout rates are among what is left behind."""
    model_type = config.get("model_type")
    kept = _CONFIGS.get(str(model_type), _Config)().fields
    mean, std = preprocessor.get("image_mean"), preprocessor.get("image_std")
    if not preprocessor.get("do_normalize", True):
        mean, std = [0.0] * 3, [1.0] * 3
    ours = {key: config[key] for key in kept if key in config}
    description = checked({"model_type": model_type, "config": ours, "mean": mean, "std": std})
    white = 255 * preprocessor.get("rescale_factor", 1 / 255) if preprocessor.get("do_rescale", True) else 255
    if not white > 0:
        raise InputError("rescale_factor must be above 0.")
    return description | {key: [value / white for value in description[key]] for key in ("mean", "std")}
