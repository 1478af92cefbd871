"""Makes the definitions that Keirin enters in a race itself."""

from collections.abc import Mapping
from typing import Any

from keirin.families import load_family
from keirin.plugins.definition import DefinitionSpec, TrainingSpec


def entry(
    name: str, family: str, params: Mapping[str, Any], *, heat: str | None = None, **training: Any
) -> DefinitionSpec:
    """What is left out of `params` and `training` follows the family."""
    params = load_family(family).schema().load(params)
    settings = TrainingSpec(**load_family(family).training_defaults(params) | training)
    return DefinitionSpec(name=name, family=family, params=params, training=settings, heat=heat)
