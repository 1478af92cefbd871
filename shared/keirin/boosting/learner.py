"""The learner of any boosting library.

Each epoch is a new model that starts from the rows' margins so far, which the checkpoint holds. So an epoch costs the
same however many came before, and gives the same splits whether or not a chunk ended in between. The libraries' own
ways to go on predict all earlier rounds again, and restart their random state.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Features, Matrix, Recipe
from keirin.boosting.link import Link
from keirin.boosting.selection import Wanted, choose_recipe
from keirin.learning.context import ChunkContext
from keirin.learning.observed import N_SCORED, Observed
from keirin.learning.seeds import derive_seed
from keirin.losses.arrays import mean_loss
from keirin.plugins import Definition, Fold, TableShape
from keirin.plugins.learner import Arrays

Margins = NDArray[np.floating]  # (n_rows, n_margins)
BinnedT = TypeVar("BinnedT")

_MOST_KEPT_CELLS = 20_000_000  # in a fold's cache, beside the rows in use
_MOST_KEPT = 16


@dataclass(frozen=True)
class Rows(Generic[BinnedT]):
    """A fold as a library takes it. Definitions and jobs that would make the same share it."""

    features: Features
    train: BinnedT
    validation: Matrix
    n_cells: int


class BoostingLearner(ABC, Generic[BinnedT]):
    _binning_params: Sequence[str] = ("max_bins",)

    def __init__(self, definition: Definition, fold: Fold, context: ChunkContext) -> None:
        assert isinstance(fold.shape, TableShape)
        self.observed = Observed()
        self._training, self._fold, self._shape, self._context = definition.training, fold, fold.shape, context
        self._params = definition.params
        self._link = Link.of(self._params, fold.target)
        self._start = self._link.best_constant(fold.train)
        parts = {"train": fold.train, "validation": fold.validation}
        self._margins = {name: np.tile(self._start, (len(part.labels), 1)) for name, part in parts.items()}

    @abstractmethod
    def _bin(self, columns: Matrix) -> BinnedT:
        """The training rows. Of the params, only `_binning_params` and the link may count."""

    @abstractmethod
    def _grow(self, epoch: int) -> tuple[Margins, Callable[[Matrix], Margins]]:
        """Add an epoch's rounds. Return the training rows' new margins, and what gives any rows' share of them."""

    @abstractmethod
    def _grown(self) -> Arrays:
        """All rounds so far."""

    def train_epoch(self, epoch: int) -> float:
        began, validation = time.monotonic(), self._rows.validation
        ready = time.monotonic()
        margins, added = self._grow(epoch)
        grown = time.monotonic()
        self._margins["validation"] = (self._margins["validation"] + added(validation)).astype(np.float32)
        row_seconds = epoch * (time.monotonic() - grown) / max(len(validation), 1)
        self._margins["train"] = margins.astype(np.float32, order="C")
        outputs = self._link.outputs(self._margins["train"])
        scored = slice(None, None, -(-len(outputs) // N_SCORED))
        self.observed = Observed(
            n_rows=len(outputs),
            seconds={"data": ready - began, "forward": time.monotonic() - grown, "boosting": grown - ready},
            train_score=self._context.train_score(scored, outputs[scored]),
            hidden_row_seconds=row_seconds,
        )
        return mean_loss(self._training.loss, outputs, self._fold.train, self._fold.target)

    def validate(self) -> NDArray[np.float32]:
        return self._link.outputs(self._margins["validation"])

    def weights(self) -> Arrays:
        return self._grown() | self._rows.features.to_arrays() | {"start": self._start}

    def checkpoint(self) -> Arrays:
        return self.weights() | self._margins

    def restore(self, checkpoint: Arrays) -> None:
        """The features are not chosen again, since other hardware might choose others."""
        self._recipe = Features.from_arrays(checkpoint, self._shape).recipe
        self._margins = {name: checkpoint[name] for name in self._margins}

    def _seed(self, epoch: int) -> int:
        return derive_seed(self._context.seed, "epoch", epoch) % 2**31

    @cached_property
    def _recipe(self) -> Recipe:
        fold, wanted = self._fold, Wanted.of(self._params)
        chosen: dict[Hashable, Recipe] = fold.cache.setdefault("recipes", {})
        if (key := (wanted, self._training.class_weights)) not in chosen:
            chosen[key] = choose_recipe(wanted, fold.train, self._shape, fold.target, self._context.on_step)
        # What is made of a column would let the prediction follow it the wrong way.
        return chosen[key][~np.isin(chosen[key][:, 1:], list(self._context.directions)).any(axis=1)]

    @property
    def _directions(self) -> list[int]:
        """For each column that is split."""
        return [self._context.directions.get(place, 0) for place in range(self._rows.validation.shape[1])]

    @cached_property
    def _rows(self) -> Rows[BinnedT]:
        fold, recipe = self._fold, self._recipe
        kept: dict[Hashable, Rows[BinnedT]] = fold.cache.setdefault("rows", {})  # the last used comes last
        binning = [self._params[name] for name in self._binning_params]
        key = (recipe.tobytes(), self._training.class_weights, self._link.is_log, *binning)
        if (rows := kept.pop(key, None)) is None:
            while len(kept) >= _MOST_KEPT or sum(other.n_cells for other in kept.values()) > _MOST_KEPT_CELLS:
                del kept[next(iter(kept))]
            features, columns = Features.fit(recipe, fold.train, self._shape, fold.target, self._context.on_step)
            rows = Rows(features, self._bin(columns), features.matrix(fold.validation.inputs), columns.size)
        kept[key] = rows
        return rows
