"""The matrix that a model splits: a table's own columns, and then the features that are generated from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.means import Means, fit_means, keys_of
from keirin.plugins import Part, TableShape, Target
from keirin.plugins.learner import Arrays, Inputs

Matrix = NDArray[np.float32]  # (n_rows, n_columns), with NaN for gaps
Recipe = NDArray[np.int64]  # (n_features, 3): an operation, and the two own columns that it takes

MOST_LABEL_COLUMNS = 8
_LARGEST = 1e30


class Operation(IntEnum):
    """Stored models hold these numbers."""

    SUM = 0
    DIFFERENCE = 1
    PRODUCT = 2
    RATIO = 3
    GROUP_MEAN = 4  # of the first column, over the rows with the same value in the second
    FROM_GROUP_MEAN = 5  # the first column less that mean
    LABEL_MEAN = 6  # over the rows with the same values in both, which may be one. As wide as `label_columns`


_ARITHMETIC: dict[int, np.ufunc] = dict(enumerate((np.add, np.subtract, np.multiply, np.divide)))


def n_own_columns(shape: TableShape) -> int:
    return shape.n_numeric + len(shape.cardinalities) - len(shape.gap_flags)


def own_columns(inputs: Inputs, shape: TableShape, n_spare: int = 0) -> Matrix:
    """The numeric columns with their gaps put back, since a split can route those, and then the codes."""
    n_own = n_own_columns(shape)
    columns = np.empty((len(inputs["numeric"]), n_own + n_spare), np.float32, order="F")
    columns[:, : shape.n_numeric] = inputs["numeric"]
    columns[:, shape.n_numeric : n_own] = inputs["categorical"][:, : n_own - shape.n_numeric]
    for column, flag in shape.gap_flags:
        columns[inputs["categorical"][:, flag] == 1, column] = np.nan
    return columns


def n_label_columns(shape: TableShape) -> int:
    return 1 if shape.d_out == 2 else min(shape.d_out, MOST_LABEL_COLUMNS)


def label_columns(labels: NDArray[np.float64], target: Target) -> Matrix:
    """The quantity, or each class's indicator. Many classes get a few random numbers each, which tell them apart."""
    encoded, n_classes = target.encode(labels), target.d_out
    if target.is_regression:
        return encoded
    if n_classes > MOST_LABEL_COLUMNS:
        return np.random.default_rng(0).random((n_classes, MOST_LABEL_COLUMNS), np.float32)[encoded]
    return np.eye(n_classes, dtype=np.float32)[encoded, int(n_classes == 2) :]


def widths(recipe: Recipe, shape: TableShape) -> NDArray[np.int64]:
    return np.where(recipe[:, 0] == Operation.LABEL_MEAN, n_label_columns(shape), 1)


@dataclass(frozen=True)
class Features:
    shape: TableShape
    recipe: Recipe
    means: dict[int, Means]  # by a feature's place in the recipe

    @classmethod
    def fit(
        cls, recipe: Recipe, part: Part, shape: TableShape, target: Target, on_step: Callable[[], None]
    ) -> tuple[Self, Matrix]:
        """And the matrix of these rows, in which no feature has seen its own row's label."""
        features, labels = cls(shape, recipe, {}), label_columns(part.labels, target)
        weights = np.ones(len(labels)) if part.weights is None else part.weights

        def fitted_means(place: int, keys: NDArray[np.int64], column: Matrix | None) -> Matrix:
            on_step()
            if column is None:
                features.means[place], own = fit_means(keys, labels, weights, out_of_fold=True)
            else:
                known = weights * ~np.isnan(column)
                features.means[place], own = fit_means(keys, np.nan_to_num(column)[:, None], known, out_of_fold=False)
            return own

        return features, features._matrix(part.inputs, fitted_means)

    @classmethod
    def from_arrays(cls, arrays: Arrays, shape: TableShape) -> Self:
        recipe = arrays.get("recipe", np.zeros((0, 3), np.int64))
        places = np.flatnonzero(recipe[:, 0] >= Operation.GROUP_MEAN).tolist()
        return cls(shape, recipe, {place: Means(arrays[f"keys.{place}"], arrays[f"means.{place}"]) for place in places})

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"recipe": self.recipe} if len(self.recipe) else {}
        for place, means in self.means.items():
            arrays |= {f"keys.{place}": means.keys, f"means.{place}": means.values}
        return arrays

    def matrix(self, inputs: Inputs) -> Matrix:
        return self._matrix(inputs, lambda place, keys, _: self.means[place].of(keys))

    def _matrix(self, inputs: Inputs, means_of: Callable[[int, NDArray[np.int64], Matrix | None], Matrix]) -> Matrix:
        columns = own_columns(inputs, self.shape, n_spare=int(widths(self.recipe, self.shape).sum()))

        def generated() -> Iterator[NDArray[np.floating]]:
            for place, (operation, first, second) in enumerate(self.recipe.tolist()):
                a, b = columns[:, first], columns[:, second]
                if operation in _ARITHMETIC:
                    result = _ARITHMETIC[operation](self._as_written(a, first), self._as_written(b, second))
                    yield np.maximum(np.minimum(result / self._unit(operation, first, second), _LARGEST), -_LARGEST)
                elif operation == Operation.LABEL_MEAN:
                    yield from means_of(place, keys_of(a, b), None).T
                else:
                    mean = means_of(place, keys_of(b, b), a)[:, 0]
                    yield mean if operation == Operation.GROUP_MEAN else a - mean

        with np.errstate(all="ignore"):  # 0 over 0 is a gap
            for place, column in enumerate(generated(), start=n_own_columns(self.shape)):
                columns[:, place] = column
        return columns

    def _as_written(self, inputs: Matrix, column: int) -> NDArray[np.float64]:
        """A cell of 0 comes back as exactly 0, since its input was rounded as this offset is."""
        mean, scale = self.shape.means[column], self.shape.scales[column]
        return (inputs - np.float32(-mean / scale)).astype(np.float64) * scale

    def _unit(self, operation: int, first: int, second: int) -> float:
        """What brings a result near 1, so that float32 holds it whatever the columns' units."""
        a, b = self.shape.scales[first], self.shape.scales[second]
        return a * b if operation == Operation.PRODUCT else a / b if operation == Operation.RATIO else a + b
