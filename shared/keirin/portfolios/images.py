"""The portfolio for images. docs/guide/models.md gives the reasons."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from keirin.backbones import why_none_races
from keirin.families.convnet import Convnet, ConvnetSchema
from keirin.families.resnet import Resnet, ResnetSchema
from keirin.families.staged import Staged
from keirin.plugins import ImageShape
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry

_WIDTHS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
_PER_STEP, _PER_PIXEL_SEEN, _PER_PIXEL_STORED = 2e8, 3000, 100
_LEAST_SHARE = 0.2
_SIZE_PER_ROW = 55  # a net learns most when its multiplications are about so many times the rows that it sees
_PASSES_TO_OVERFIT = 8  # in fewer, shifts and holes only slow the learning
_FAMILIES: dict[str, Any] = {"convnet": (Convnet(), ConvnetSchema()), "resnet": (Resnet(), ResnetSchema())}

_RESOLUTIONS = (224, 168, 140, 112)
PER_BACKBONE_PIXEL = 115_000  # multiplications of the default backbone
_FOR_FEATURES = 4.5e13  # in all
_FOR_FINEST_FEATURES = 6e12


def portfolio(
    shape: ImageShape, effort: Effort, wanted: Sequence[str], warn: Callable[[str], None]
) -> list[DefinitionSpec]:
    """Each net has a heat to itself: under a falling rate and augmentation, an early score says little of the last."""
    is_unwanted = wanted and "pretrained" not in wanted
    with_backbone = [] if is_unwanted else _pretrained(effort, warn, is_wanted=bool(wanted))
    # On a few images they will hardly beat a backbone, so only without one do they get more than those are worth.
    budget = max(effort.multiplications, 0 if with_backbone else _LEAST_SHARE * effort.most_multiplications)
    return [
        *with_backbone,
        _sized("convnet", "convnet", shape, effort, budget, flip=True),
        _sized("resnet", "resnet", shape, effort, budget, flip=True),
        _sized("convnet-unmirrored", "convnet", shape, effort, budget / 4, flip=False),  # b is not d
    ]


def cost_of_row(family: Staged, params: Mapping[str, Any], shape: ImageShape, batch_size: int) -> float:
    """In multiplications, with what else takes time counted as those that take as long."""
    params = family.settle(params, shape)
    of_pixels = _PER_PIXEL_SEEN * math.prod(family.size_seen(params, shape.height, shape.width))
    of_pixels += _PER_PIXEL_STORED * shape.height * shape.width
    return family.n_multiplications(params, shape) + of_pixels + _PER_STEP / batch_size


def _sized(name: str, family: str, shape: ImageShape, effort: Effort, budget: float, *, flip: bool) -> DefinitionSpec:
    sizer, schema = _FAMILIES[family]
    batch_size = effort.batch_size(128)
    best = max(math.sqrt(_SIZE_PER_ROW * budget), budget / effort.most_rows(batch_size))
    choices = {width: sizer.settle(schema.load({"width": width}), shape) for width in _WIDTHS}
    width = min(choices, key=lambda width: abs(math.log(sizer.n_multiplications(choices[width], shape) / best)))
    pace = effort.pace(budget / cost_of_row(sizer, choices[width], shape, batch_size), batch_size)
    if pace["epochs"] * pace["steps_per_epoch"] * batch_size < _PASSES_TO_OVERFIT * effort.parts.train:
        pace |= {"crop": 0.0, "cutout": 0.0}
    return entry(name, family, {"width": width, "mirror_average": flip}, heat=name, flip=flip, **pace)


def _pretrained(effort: Effort, warn: Callable[[str], None], *, is_wanted: bool) -> list[DefinitionSpec]:
    parts = effort.parts
    resolution = affordable_resolution(effort)
    if not is_wanted and (reason := why_none_races("image", is_affordable=bool(resolution), family="pretrained")):
        warn(reason)
        return []
    resolution = resolution or _RESOLUTIONS[-1]
    frozen = {"resolution": resolution}
    batch_size = 64
    pace = effort.pace(15 * effort.epoch_rows(batch_size), batch_size)
    heads = {"pretrained": ({"dropout": 0.5}, 0.001, 0.1), "pretrained-decayed": ({"dropout": 0.3}, 0.003, 1.0)}
    listed = [
        entry(name, "pretrained", frozen | params, heat=name, lr=lr, weight_decay=weight_decay, **pace)
        for name, (params, lr, weight_decay) in heads.items()
    ]
    n_rows = effort.multiplications / (PER_BACKBONE_PIXEL * resolution**2)
    if n_rows >= 3 * parts.train:
        pace = effort.pace(min(n_rows, 10 * parts.train), 32)
        listed.append(entry("fine-tuned", "pretrained", frozen | {"frozen": False}, heat="fine-tuned", **pace))
    return listed


def affordable_resolution(effort: Effort) -> int | None:
    """The finest: a backbone does better near the size that it learnt at, even on images that are far smaller."""
    parts = effort.parts
    for resolution in _RESOLUTIONS:
        allowance = _FOR_FINEST_FEATURES if resolution == _RESOLUTIONS[0] else _FOR_FEATURES
        cost = PER_BACKBONE_PIXEL * resolution**2
        if effort.for_backbone(cost) if effort.for_backbone else (parts.n_learnt + parts.test) * cost <= allowance:
            return resolution
    return None
