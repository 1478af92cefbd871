"""What the next generation is to be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from keirin.spec.records import Search


@dataclass(frozen=True)
class Order:
    search: Search  # with its family and space
    count: int
    under: Mapping[str, Any] = field(default_factory=dict)  # `params` and `training` that a point overrules
    over: Mapping[str, Any] = field(default_factory=dict)  # and those that overrule it
