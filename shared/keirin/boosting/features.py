"""The matrix that a model splits: a table's own columns, and then the features that are generated from them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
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
        return self._matrix(inputs, lambda place, keys: self.means[place].of(keys))

    def for_own_columns(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Shapley values (n_rows, n_columns, n_margins), with each feature's halved between its two columns."""
        n_own = n_own_columns(self.shape)
        own, made = values[:, :n_own], np.repeat(self.recipe[:, 1:], widths(self.recipe, self.shape), axis=0)
        for place, sources in enumerate(made.tolist(), start=n_own):
            for source in sources:
                own[:, source] += values[:, place] / 2
        return own

    def _matrix(self, inputs: Inputs, encoded: Callable[[int, NDArray[np.int64]], Matrix]) -> Matrix:
        columns = own_columns(inputs, self.shape, n_spare=int(widths(self.recipe, self.shape).sum()))
        start = n_own_columns(self.shape)
        with np.errstate(all="ignore"):  # a ratio to 0 is a gap
            for place, (operation, first, second) in enumerate(self.recipe.tolist()):
                if operation == Operation.LABEL_MEAN:
                    made = encoded(place, keys_of(columns[:, first], columns[:, second]))
                else:
                    made = self._calculated(columns, operation, first, second)
                columns[:, start : start + made.shape[1]] = made
                start += made.shape[1]
        return columns

    def _calculated(self, columns: Matrix, operation: int, first: int, second: int) -> Matrix:
        """From the values before they were standardised, but both in one unit that keeps the result within float32."""
        means, scales = self.shape.means, self.shape.scales
        # A cell of 0 comes back as exactly 0, since its input was rounded as this offset is.
        a, b = (columns[:, n, None] - np.float32(-means[n] / scales[n]) for n in (first, second))
        if operation in (Operation.SUM, Operation.DIFFERENCE):
            unit = scales[first] + scales[second]
            a, b = a * (scales[first] / unit), b * (scales[second] / unit)
        # No split is changed by this, and a linear leaf is spared the far tails of a ratio.
        tamed = np.arcsinh(ARITHMETIC[operation](a, b))
        return np.where(np.isinf(tamed), np.float32(np.nan), tamed)
