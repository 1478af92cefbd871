"""A recipe is a definition for any table. Its pace and its cost follow the table's size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from keirin import registry
from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.families import catboost, load_family
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.entry import entry

_SKEWED_FROM = 1.0
_USUAL_ROWS = 10_000
_USUAL_STEP = 1.5  # an epoch's rounds times their rate, on so many rows
_HIGHEST_RATE = 0.3


@dataclass(frozen=True)
class TableSize:
    n_rows: int  # that train in each fold
    n_folds: int
    n_inputs: int
    n_outputs: int  # two classes count as one
    is_skewed: bool
    is_monotone: bool = False  # whether the prediction must follow some column in one direction
    is_multilabel: bool = False

    @classmethod
    def of(cls, profile: Profile, parts: SplitSizes, *, is_monotone: bool = False) -> Self:
        n_inputs, n_outputs = parts.n_inputs or len(profile.features), profile.target.d_out
        is_skewed = parts.label_skew > _SKEWED_FROM
        return cls(
            parts.train,
            parts.folds,
            n_inputs,
            n_outputs if n_outputs > 2 else 1,
            is_skewed,
            is_monotone,
            profile.target.is_multilabel,
        )

    @property
    def terms(self) -> list[float]:
        """A recipe's seconds are a weighted sum of these."""
        by_data = (1, self.n_rows, self.n_rows * self.n_inputs)
        return [self.n_folds * term * factor for term in by_data for factor in (1, self.n_outputs**0.5, self.n_outputs)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    family: str
    params: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    passes: int = 1  # of a net over the rows, in each epoch
    cost: Sequence[float] = ()  # the weights of a size's `terms`

    @property
    def is_boosted(self) -> bool:
        return "learning_rate" in self.params

    @property
    def needs_extra(self) -> bool:
        return self.family == "catboost"

    def suits(self, size: TableSize) -> bool:
        is_possible = size.is_skewed or "tweedie_power" not in self.params
        is_possible &= registry.families.is_built_in(self.family)
        is_possible &= not size.is_multilabel or "multilabel" in load_family(self.family).tasks
        is_possible &= not size.is_monotone or load_family(self.family).keeps_directions(self.params, None)
        return is_possible and (not self.needs_extra or catboost.is_installed())

    def seconds(self, size: TableSize) -> float:
        """On one core of the machine that recorded the trials. It is often out by half."""
        return math.fsum(weight * term for weight, term in zip(self.cost, size.terms, strict=True))

    def definition(self, name: str, size: TableSize) -> DefinitionSpec:
        params, training = self.params, self.training
        if self.is_boosted:
            params = params | _boosting_pace(params["learning_rate"], size)
            # On a short, wide table, searching the bins takes longer than filling them.
            params["max_bins"] = min(params.get("max_bins", 255), max(4 * size.n_rows // max(size.n_inputs, 1), 31))
        elif load_family(self.family).is_net:
            training = training | _net_pace(self.passes, size)
        return entry(name, self.family, params, heat=name, **training)


def _boosting_pace(rate: float, size: TableSize) -> dict[str, float]:
    """More rows are worth more rounds. Many classes take fewer and larger steps, as a round grows a tree for each."""
    step = _USUAL_STEP * min(max((size.n_rows / _USUAL_ROWS) ** 0.4, 0.5), 1.5)
    rate = min(round(rate * max(size.n_outputs / 2, 1) ** 0.5, 3), _HIGHEST_RATE)
    return {"learning_rate": rate, "rounds_per_epoch": max(round(step / rate), 1)}


def _net_pace(passes: int, size: TableSize) -> dict[str, int | None]:
    """The batch is the power of two that gives a pass 32 to 64 steps, within 32 and 256; on long tables up to 1,024."""
    for_few_steps = min(max(32, 1 << (size.n_rows // 64).bit_length()), 256)
    batch_size = max(for_few_steps, min(1 << (size.n_rows // 512).bit_length(), 1024))
    steps = passes * math.ceil(size.n_rows / batch_size) if passes > 1 else None
    return {"batch_size": batch_size, "steps_per_epoch": steps}
