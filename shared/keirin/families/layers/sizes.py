"""What each layer is given and what it makes, worked out without torch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError

from keirin.families.layers.schema import Layer, spelled_out
from keirin.plugins import ImageShape

Size = tuple[int, ...]  # (channels, height, width) of an image, or (width,) of a vector


@dataclass(frozen=True, kw_only=True)
class SizedLayer:
    settings: Mapping[str, Any]
    size_in: Size
    size_out: Size
    n_parameters: int


class _MisfitError(Exception):
    pass


def infer_sizes(layers: Sequence[Layer], shape: ImageShape) -> list[SizedLayer]:
    """The layers and then the output layer. Raises ValidationError for the first that does not fit its input."""
    sized = []
    size: Size = (shape.channels, shape.height, shape.width)
    for index, layer in enumerate(map(spelled_out, [*layers, {"type": "dense", "width": shape.d_out}])):
        try:
            size_out, n_parameters = _apply(layer, size)
        except _MisfitError as misfit:
            raise ValidationError({"layers": {index: [f"This {layer['type']} {misfit}"]}}) from None
        sized.append(SizedLayer(settings=layer, size_in=size, size_out=size_out, n_parameters=n_parameters))
        size = size_out
    return sized


def needs_projection(d_in: int, d_out: int, stride: int) -> bool:
    return d_in != d_out or stride > 1


def _apply(layer: Mapping[str, Any], size: Size) -> tuple[Size, int]:
    """The size that the layer makes, and its number of parameters."""
    d_in = size[0]
    match layer["type"]:
        case "conv":
            _check_groups(layer["groups"], size)
            d_out = layer["channels"]
            return (d_out, *_slide(layer, "kernel", size)), (d_in // layer["groups"] * layer["kernel"] ** 2 + 1) * d_out
        case "residual":
            d_out, stride = layer["channels"] or d_in, layer["stride"]
            of_projection = (d_in + 2) * d_out * needs_projection(d_in, d_out, stride)
            return (d_out, *(-(-side // stride) for side in size[1:])), (9 * (d_in + d_out) + 4) * d_out + of_projection
        case "max_pool" | "average_pool":
            return (d_in, *_slide(layer, "size", size)), 0
        case "global_max_pool" | "global_average_pool":
            return (d_in,), 0
        case "batch_norm":
            return size, 2 * d_in
        case "group_norm" | "layer_norm":
            _check_groups(groups := layer.get("groups", 1), size)
            if math.prod(size) == groups:
                advice = "Use fewer groups, or batch_norm." if groups > 1 else "Remove it, or use batch_norm."
                raise _MisfitError(f"would standardise each value by itself, which erases it. {advice}")
            return size, 2 * d_in
        case "flatten":
            return (math.prod(size),), 0
        case "dense":
            return (layer["width"],), (math.prod(size) + 1) * layer["width"]
    return size, 0


def _slide(layer: Mapping[str, Any], key: str, size: Size) -> Size:
    window, (_, height, width) = layer[key], size
    padded = [side + 2 * layer["padding"] for side in (height, width)]
    if window > min(padded):
        raise _MisfitError(
            f"has a {key} of {window}, but its input is only {width}x{height} pixels. "
            f"Use a {key} of at most {min(padded)}, remove it, or shrink the image less before it."
        )
    return tuple((side - window) // layer["stride"] + 1 for side in padded)


def _check_groups(groups: int, size: Size) -> None:
    if size[0] % groups:
        given = f"{size[0]} channel{'s' * (size[0] > 1)}" if len(size) > 1 else f"width of {size[0]}"
        raise _MisfitError(
            f"has {groups} groups, which do not divide its input's {given}. "
            f"Use a number that does, such as {math.gcd(groups, size[0])}."
        )
