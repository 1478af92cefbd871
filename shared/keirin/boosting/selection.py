"""Chooses the features to generate, on a sample of the training rows.

A quick model ranks the table's own columns, and candidates are made from the best of those. A second model learns
what the first got wrong, and the candidates that gain most in it are kept, much as in OpenFE (Zhang et al., 2023).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import ARITHMETIC, Features, Matrix, Operation, Recipe, n_own_columns, widths
from keirin.boosting.target_encoding import label_columns, n_label_columns
from keirin.plugins import Part, TableShape, Target
from keirin.plugins.definition import Params
from keirin.runtime import imports

_MOST_CELLS = 32_000_000  # that are generated for the training rows
_MOST_COLUMNS = 512  # of target encodings, and of each kind's candidates
_MOST_SAMPLED_ROWS = 6000
_MOST_SAMPLED_CELLS = 2_000_000  # of the table's own columns
_CANDIDATES_PER_FEATURE = 10
_ROWS_PER_VALUE = 10  # a number that repeats this often may serve as a category
_N_ROUNDS = 40
_QUICK_BINS = {"max_bin": 31, "bin_construct_sample_cnt": 1000, "enable_bundle": False, "feature_pre_filter": False}
_QUICK_MODEL = {"num_leaves": 8, "learning_rate": 0.2, "feature_fraction": 0.3, "min_data_in_leaf": 10}

_Feature = tuple[int, int, int]


class Wanted(NamedTuple):
    target_encoding_from: int | None
    category_pairs: int
    arithmetic_features: int

    @classmethod
    def of(cls, params: Params) -> Self:
        return cls(*(params[key] for key in cls._fields))


def choose_recipe(wanted: Wanted, part: Part, shape: TableShape, target: Target, on_step: Callable[[], None]) -> Recipe:
    """It has no seed, so definitions that want the same can share it."""
    room = max(_MOST_CELLS // len(part.labels), n_label_columns(shape.d_out))
    recipe = _within(_target_encoded(wanted.target_encoding_from, shape), min(room, _MOST_COLUMNS), shape)
    room -= int(widths(recipe, shape).sum())
    if not room or not (wanted.category_pairs or wanted.arithmetic_features):
        return recipe
    best = _screened(wanted, recipe, _sample(part, shape), shape, target, on_step)
    return np.concatenate([recipe, _within(best, room, shape)])


def _target_encoded(fewest_codes: int | None, shape: TableShape) -> Recipe:
    """Those with the most codes come first, since they need it most."""
    n_codes = dict(zip(range(shape.n_numeric, n_own_columns(shape)), shape.cardinalities, strict=False))
    chosen = [column for column in n_codes if fewest_codes and n_codes[column] >= fewest_codes]
    return _as_recipe((Operation.LABEL_MEAN, c, c) for c in sorted(chosen, key=lambda column: -n_codes[column]))


def _screened(
    wanted: Wanted, given: Recipe, sample: Part, shape: TableShape, target: Target, on_step: Callable[[], None]
) -> Recipe:
    """The best first. `given` are generated in any case."""
    n_own, residuals = n_own_columns(shape), label_columns(sample.labels, target).copy()

    def gains(recipe: Recipe) -> tuple[Matrix, NDArray[np.float64]]:
        """The own columns, and the gain of each of them and then of each feature."""
        _, columns = Features.fit(recipe, sample, shape, target, on_step)
        owners = np.repeat(np.arange(n_own + len(recipe)), np.append(np.ones(n_own, int), widths(recipe, shape)))
        return columns[:, :n_own], np.bincount(owners, _boost(columns, residuals, sample.weights, on_step)).astype(
            float
        )

    own, gained = gains(given)
    gained[given[:, 1]] += gained[n_own:]
    ranked = np.argsort(-gained[:n_own], kind="stable")[:_MOST_COLUMNS].tolist()
    if not len(candidates := _candidates(wanted, ranked, own, shape)):
        return candidates
    gained = gains(np.concatenate([given, candidates]))[1][-len(candidates) :]
    best = candidates[np.argsort(-gained, kind="stable")[: np.count_nonzero(gained > 0)]]
    is_pair = best[:, 0] == Operation.LABEL_MEAN
    is_kept: NDArray[np.bool_] = np.where(
        is_pair, is_pair.cumsum() <= wanted.category_pairs, (~is_pair).cumsum() <= wanted.arithmetic_features
    )
    return best[is_kept]


def _candidates(wanted: Wanted, ranked: list[int], own: Matrix, shape: TableShape) -> Recipe:
    n_values = {column: len(np.unique(own[:, column])) for column in ranked}
    numbers = [c for c in ranked if c < shape.n_numeric and n_values[c] > 2]
    groups = [
        c for c in ranked if n_values[c] > 1 and (c >= shape.n_numeric or n_values[c] * _ROWS_PER_VALUE <= len(own))
    ]

    def first(count: int, operations: Iterable[int], columns: Sequence[int]) -> Recipe:
        features = ((operation, a, b) for a, b in _pairs(columns) for operation in operations)
        return _within(_as_recipe(islice(features, _CANDIDATES_PER_FEATURE * count)), _MOST_COLUMNS, shape)

    pairs = first(wanted.category_pairs, [Operation.LABEL_MEAN], groups)
    return np.concatenate([pairs, first(wanted.arithmetic_features, ARITHMETIC, numbers)])


def _pairs(columns: Sequence[int]) -> Iterator[tuple[int, int]]:
    """By the sum of their places."""
    for total in range(2 * len(columns)):
        for place in range(max(total - len(columns) + 1, 0), (total + 1) // 2):
            yield columns[place], columns[total - place]


def _boost(
    columns: Matrix, residuals: Matrix, weights: NDArray[np.float64] | None, on_step: Callable[[], None]
) -> NDArray[np.float64]:
    """Take from each column of `residuals` what a quick regression learns of it. Return what each input gained."""
    imports.lightgbm_alone()
    from keirin.boosting.lightgbm_library import common_settings, lightgbm, training_predictions

    settings, gains = common_settings(1) | _QUICK_BINS | _QUICK_MODEL, np.zeros(columns.shape[1])
    binned = lightgbm.Dataset(columns, weight=weights, params=settings)
    for seed, left in enumerate(residuals.T):
        booster = lightgbm.Booster(settings | {"seed": seed}, binned.set_label(left.copy()))
        for _ in range(max(_N_ROUNDS // residuals.shape[1], 10)):
            on_step()
            booster.update()
        gains += booster.feature_importance("gain")
        left -= training_predictions(booster)[:, 0]
    return gains


def _sample(part: Part, shape: TableShape) -> Part:
    n_rows = min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS // n_own_columns(shape) + 1)
    rows = np.sort(np.random.RandomState(0).permutation(len(part.labels))[:n_rows])
    inputs = {name: part.inputs[name][rows] for name in ("numeric", "categorical")}
    return Part(inputs, part.labels[rows], None if part.weights is None else part.weights[rows])


def _as_recipe(features: Iterable[_Feature]) -> Recipe:
    return np.array(list(features), np.int64).reshape(-1, 3)


def _within(recipe: Recipe, n_columns: int, shape: TableShape) -> Recipe:
    return recipe[widths(recipe, shape).cumsum() <= n_columns]
