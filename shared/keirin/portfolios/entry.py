"""Makes the definitions that Keirin enters in a race itself."""

from collections.abc import Mapping
from typing import Any

from keirin import registry
from keirin.families import traits
from keirin.spec.records import Definition, Training


def entry(name: str, family: str, params: Mapping[str, Any], *, heat: str | None = None, **training: Any) -> Definition:
    """What is left out of `params` and `training` follows the family."""
    params = registry.families.create(family).schema().load(params)
    settings = Training(**traits.training_defaults(family, params) | training)
    return Definition(name=name, family=family, params=params, training=settings, heat=heat)
