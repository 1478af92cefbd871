"""The matrix that a model splits: a table's own columns, and then the features that are generated from them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.target_encoding import LabelMeans, OutOfFold, keys_of, label_columns, n_label_columns
from keirin.plugins import Part, TableShape, Target
from keirin.plugins.learner import Arrays, Inputs

Matrix = NDArray[np.float32]  # (n_rows, n_columns), with NaN for gaps
Recipe = NDArray[np.int64]  # (n_features, 3): an operation, and the two own columns that it takes


class Operation(IntEnum):
    """Stored models hold these numbers."""

    SUM = 0
    DIFFERENCE = 1
    PRODUCT = 2
    RATIO = 3
    LABEL_MEAN = 4  # over the rows with the same values in both columns, which may be one. It may be several wide


_FEW_ROWS = 8  # for which a dict is quicker than a search in each feature's keys
_BLOCK_ROWS = 1 << 14

ARITHMETIC: dict[int, np.ufunc] = {
    Operation.SUM: np.add,
    Operation.DIFFERENCE: np.subtract,
    Operation.PRODUCT: np.multiply,
    Operation.RATIO: np.divide,
}


def n_own_columns(shape: TableShape) -> int:
    return shape.n_numeric + len(shape.cardinalities) - len(shape.gap_flags)


def own_columns(inputs: Inputs, shape: TableShape, n_spare: int = 0) -> Matrix:
    """The numeric columns with their gaps put back, since a split can route those, and then the codes."""
    n_own = n_own_columns(shape)
    columns = np.empty((len(inputs["numeric"]), n_own + n_spare), np.float32)
    columns[:, : shape.n_numeric] = inputs["numeric"]
    columns[:, shape.n_numeric : n_own] = inputs["categorical"][:, : n_own - shape.n_numeric]
    if shape.gap_flags and np.count_nonzero(inputs["categorical"][:, n_own - shape.n_numeric :]):
        for column, flag in shape.gap_flags:
            columns[inputs["categorical"][:, flag] == 1, column] = np.nan
    return columns


def widths(recipe: Recipe, shape: TableShape) -> NDArray[np.int64]:
    return np.where(recipe[:, 0] == Operation.LABEL_MEAN, n_label_columns(shape.d_out), 1)


@dataclass(frozen=True)
class Features:
    shape: TableShape
    recipe: Recipe
    means: dict[int, LabelMeans]  # by a feature's place in the recipe

    @classmethod
    def fit(
        cls, recipe: Recipe, part: Part, shape: TableShape, target: Target, on_step: Callable[[], None]
    ) -> tuple[Self, Matrix]:
        """And the matrix of these rows, in which no feature has seen its own row's label."""
        features, encoder = cls(shape, recipe, {}), OutOfFold(label_columns(part.labels, target), part.weights)

        def encoded(place: int, keys: NDArray[np.int64]) -> Matrix:
            on_step()
            features.means[place], of_others = encoder.fit(keys)
            return of_others

        return features, features._matrix(part.inputs, encoded)

    @classmethod
    def from_arrays(cls, arrays: Arrays, shape: TableShape) -> Self:
        recipe = arrays.get("recipe", np.zeros((0, 3), np.int64))
        places = np.flatnonzero(recipe[:, 0] == Operation.LABEL_MEAN).tolist()
        return cls(shape, recipe, {n: LabelMeans(arrays[f"keys.{n}"], arrays[f"means.{n}"]) for n in places})

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"recipe": self.recipe} if len(self.recipe) else {}
        for place, means in self.means.items():
            arrays |= {f"keys.{place}": means.keys, f"means.{place}": means.values}
        return arrays

    def matrix(self, inputs: Inputs) -> Matrix:
        if not self.means or not 0 < len(inputs["numeric"]) <= _FEW_ROWS:
            return self._matrix(inputs, lambda place, keys: self.means[place].of(keys))
        columns = self._with_arithmetic(inputs)
        self._lookup.write(columns)
        return columns

    def for_own_columns(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Shapley values (n_rows, n_columns, n_margins), with each feature's halved between its two columns."""
        n_own = n_own_columns(self.shape)
        own, made = values[:, :n_own], np.repeat(self.recipe[:, 1:], widths(self.recipe, self.shape), axis=0)
        for place, sources in enumerate(made.tolist(), start=n_own):
            for source in sources:
                own[:, source] += values[:, place] / 2
        return own

    def _matrix(self, inputs: Inputs, encoded: Callable[[int, NDArray[np.int64]], Matrix]) -> Matrix:
        columns, starts = self._with_arithmetic(inputs), self._starts
        for place, (operation, first, second) in enumerate(self.recipe.tolist()):
            if operation == Operation.LABEL_MEAN:
                keys = keys_of(columns[:, first], columns[:, second])
                columns[:, starts[place] : starts[place + 1]] = encoded(place, keys)
        return columns

    def _with_arithmetic(self, inputs: Inputs) -> Matrix:
        columns = own_columns(inputs, self.shape, n_spare=self._starts[-1] - self._starts[0])
        for arithmetic in self._arithmetic:
            for start in range(0, len(columns), _BLOCK_ROWS):
                arithmetic.write(columns[start : start + _BLOCK_ROWS])
        return columns

    @cached_property
    def _starts(self) -> list[int]:
        """Each feature's first column, and then the number of columns."""
        return list(accumulate(widths(self.recipe, self.shape).tolist(), initial=n_own_columns(self.shape)))

    @cached_property
    def _arithmetic(self) -> "list[_Arithmetic]":
        places = {operation: np.flatnonzero(self.recipe[:, 0] == operation) for operation in ARITHMETIC}
        return [
            _Arithmetic(operation, self.recipe[chosen, 1:].T, np.take(self._starts, chosen), self.shape)
            for operation, chosen in places.items()
            if len(chosen)
        ]

    @cached_property
    def _lookup(self) -> "_Lookup":
        targets = [column for place in self.means for column in range(self._starts[place], self._starts[place + 1])]
        return _Lookup(list(self.means.values()), self.recipe[list(self.means), 1:], np.array(targets))


class _Arithmetic:
    """All features of one operation. `sources` are (2, n_features), and `targets` are the columns that they fill."""

    def __init__(self, operation: int, sources: NDArray[np.int64], targets: NDArray[np.int64], shape: TableShape):
        self._operation, self._sources, self._targets = ARITHMETIC[operation], sources, targets
        means, scales = np.take(shape.means, sources), np.take(shape.scales, sources)
        # A cell of 0 comes back as exactly 0, since its input was rounded as this offset is.
        self._offsets = (-means / scales).astype(np.float32)[..., None]
        is_in_one_unit = operation in (Operation.SUM, Operation.DIFFERENCE)
        self._factors = (scales / scales.sum(axis=0)).astype(np.float32)[..., None] if is_in_one_unit else None

    def write(self, columns: Matrix) -> None:
        """From the values before they were standardised, but both in one unit that keeps the result within float32."""
        with np.errstate(all="ignore"):  # a ratio to 0 is a gap
            values = columns.T[self._sources] - self._offsets
            if self._factors is not None:
                values *= self._factors
            # No split is changed by this, and a linear leaf is spared the far tails of a ratio.
            tamed = np.arcsinh(self._operation(values[0], values[1]))
        tamed[np.isinf(tamed)] = np.nan
        columns.T[self._targets] = tamed


class _Lookup:
    """All label means of a few rows at once. `sources` are (n_features, 2)."""

    def __init__(self, means: list[LabelMeans], sources: NDArray[np.int64], targets: NDArray[np.int64]) -> None:
        self._firsts, self._seconds, self._targets = sources[:, 0], sources[:, 1], targets
        of_unknown_keys = np.zeros((1, means[0].values.shape[1]), np.float32)
        self._values = np.concatenate([of_unknown_keys, *(one.values for one in means)])
        rows = count(1)
        self._rows = [dict(zip(one.keys.tolist(), rows, strict=False)) for one in means]

    def write(self, columns: Matrix) -> None:
        keys = keys_of(columns.take(self._firsts, axis=1), columns.take(self._seconds, axis=1))
        rows = [[rows.get(key, 0) for rows, key in zip(self._rows, of_row, strict=True)] for of_row in keys.tolist()]
        columns[:, self._targets] = self._values.take(rows, axis=0).reshape(len(columns), -1)
