"""What a family may say of itself beyond the three members that all have, and what holds if it does not."""

from collections.abc import Mapping
from typing import Any

from keirin import registry
from keirin.families import pretrained
from keirin.families.staged import Staged
from keirin.plugins.family import Shape

_AUGMENTED = {"crop": 0.06, "flip": True, "cutout": 0.25}
_SPACE = {"lr": {"float": [0.0003, 0.02], "log": True}, "weight_decay": {"float": [0.001, 0.5], "log": True}}


def takes(family: str) -> str:
    """One of table, images and bytes."""
    return str(getattr(registry.families.create(family), "takes", "table"))


def is_frozen(family: str, params: Mapping[str, Any]) -> bool:
    """Whether it trains only a head, on features that a job computes once."""
    return family == pretrained.NAME and bool(params["frozen"])


def features_key(params: Mapping[str, Any]) -> str:
    """Frozen definitions with the same key share their features."""
    return f"{params['backbone']} at {params['resolution']}"


def sees_pixels(family: str, params: Mapping[str, Any]) -> bool:
    """Whether its batches are images, which can be augmented."""
    return takes(family) == "images" and not is_frozen(family, params)


def training_defaults(family: str, params: Mapping[str, Any]) -> dict[str, Any]:
    plugin = registry.families.create(family)
    own = plugin.training(params) if hasattr(plugin, "training") else {}
    return {**(_AUGMENTED if sees_pixels(family, params) else {}), **own}


def settled(family: str, params: Mapping[str, Any], shape: Shape) -> dict[str, Any]:
    return dict(getattr(registry.families.create(family), "settle", lambda *_: params)(params, shape))


def size_seen(family: str, params: Mapping[str, Any], height: int, width: int) -> tuple[int, int]:
    """`convnet` and `resnet` have their batches shrunk first, since that is cheapest while pixels are bytes."""
    plugin = registry.families.create(family)
    return plugin.size_seen(params, height, width) if isinstance(plugin, Staged) else (height, width)


def default_space(family: str) -> dict[str, Any]:
    return dict(getattr(registry.families.create(family), "space", _SPACE))
