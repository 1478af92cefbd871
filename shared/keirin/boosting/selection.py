"""Chooses the features to generate, on a sample of the training rows.

One quick model ranks the table's own columns. Candidates are made from the best of those, and kept by what they gain
in a second model, much as in OpenFE (Zhang et al., 2023).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import (
    Features,
    Matrix,
    Operation,
    Recipe,
    label_columns,
    n_label_columns,
    n_own_columns,
    own_columns,
    widths,
)
from keirin.plugins import Part, TableShape, Target
from keirin.plugins.definition import Params
from keirin.runtime import imports

_MOST_CELLS = 32_000_000  # that are generated for the training rows, in all
_MOST_SAMPLED_ROWS = 6000
_MOST_SAMPLED_CELLS = 2_000_000  # of the table's own columns
_MOST_ENCODED_COLUMNS = 512
_MOST_CANDIDATE_COLUMNS = 512  # of each kind
_CANDIDATES_PER_FEATURE = 10
_ROWS_PER_VALUE = 10  # a number that repeats this often may serve as a category
_N_ROUNDS = 40
MODE = {"residual": False, "share": 0.3, "leaves": 8}

_Feature = tuple[int, int, int]


class Wanted(NamedTuple):
    target_encoding_from: int | None
    category_pairs: int
    group_means: int
    arithmetic_features: int

    @classmethod
    def of(cls, params: Params) -> Self:
        return cls(*(params[key] for key in cls._fields))


def choose_recipe(wanted: Wanted, part: Part, shape: TableShape, target: Target, on_step: Callable[[], None]) -> Recipe:
    """It has no seed, so definitions that want the same can share it."""
    room = _MOST_CELLS // len(part.labels)
    encoded = _target_encoded(wanted.target_encoding_from, shape)
    recipe = _within(encoded, min(max(room, n_label_columns(shape)), _MOST_ENCODED_COLUMNS), shape)
    room -= int(widths(recipe, shape).sum())
    if room <= 0 or not (wanted.category_pairs or wanted.group_means or wanted.arithmetic_features):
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
    """The best first."""
    labels, n_own = label_columns(sample.labels, target), n_own_columns(shape)

    def gains(recipe: Recipe, of: Matrix) -> tuple[NDArray[np.float64], NDArray[np.float64], Matrix]:
        """Of the own columns, and of the recipe's features."""
        _, columns = Features.fit(recipe, sample, shape, target, on_step)
        by_column, residuals = _gains(columns, of, sample.weights, on_step)
        owners = np.repeat(np.arange(len(recipe)), widths(recipe, shape))
        return by_column[:n_own], np.bincount(owners, by_column[n_own:], len(recipe)).astype(np.float64), residuals

    of_own, of_given, residuals = gains(given, labels)
    of_own[given[:, 1]] += of_given
    ranked = np.argsort(-of_own, kind="stable")[:_MOST_CANDIDATE_COLUMNS].tolist()
    kinds = list(_candidates(wanted, ranked, own_columns(sample.inputs, shape), shape))
    candidates = np.concatenate([recipe for recipe, _ in kinds])
    gained = gains(np.concatenate([given, candidates]), residuals if MODE["residual"] else labels)[1][len(given) :]
    kept, start = [], 0
    for recipe, count in kinds:
        kept += (start + np.argsort(-gained[start : start + len(recipe)], kind="stable")[:count]).tolist()
        start += len(recipe)
    return candidates[sorted((place for place in kept if gained[place] > 0), key=lambda place: -gained[place])]


def _candidates(wanted: Wanted, ranked: list[int], own: Matrix, shape: TableShape) -> Iterator[tuple[Recipe, int]]:
    """For each kind, those made of the best columns, and how many of them to keep."""
    n_values = {column: len(np.unique(own[:, column])) for column in ranked}
    ranked = [column for column in ranked if n_values[column] > 1]
    numbers = [c for c in ranked if c < shape.n_numeric and n_values[c] > 2]
    groups = [c for c in ranked if c >= shape.n_numeric or n_values[c] * _ROWS_PER_VALUE <= len(own)]
    by_group = (Operation.GROUP_MEAN, Operation.FROM_GROUP_MEAN)
    arithmetic = (Operation.SUM, Operation.DIFFERENCE, Operation.PRODUCT, Operation.RATIO)
    kinds: list[tuple[Iterable[_Feature], int]] = [
        (((Operation.LABEL_MEAN, a, b) for a, b in _pairs(groups, groups) if a < b), wanted.category_pairs),
        (((op, a, b) for a, b in _pairs(numbers, groups) if a != b for op in by_group), wanted.group_means),
        (((op, a, b) for a, b in _pairs(numbers, numbers) if a < b for op in arithmetic), wanted.arithmetic_features),
    ]
    for features, count in kinds:
        yield _within(_as_recipe(islice(features, _CANDIDATES_PER_FEATURE * count)), _MOST_CANDIDATE_COLUMNS, shape), count


def _pairs(firsts: Sequence[int], seconds: Sequence[int]) -> Iterator[tuple[int, int]]:
    """By the sum of their places."""
    for total in range(len(firsts) + len(seconds) - 1):
        for place in range(max(total - len(seconds) + 1, 0), min(total + 1, len(firsts))):
            yield firsts[place], seconds[total - place]


def _gains(
    columns: Matrix, labels: Matrix, weights: NDArray[np.float64] | None, on_step: Callable[[], None]
) -> tuple[NDArray[np.float64], Matrix]:
    """What each column gains in a quick regression on each of the label's columns."""
    imports.lightgbm_alone()
    from keirin.boosting.lightgbm_library import common_settings, lightgbm

    settings = common_settings(1) | {"max_bin": 31, "bin_construct_sample_cnt": 1000, "min_data_in_leaf": 10}
    settings |= {"num_leaves": MODE["leaves"], "learning_rate": 0.2, "feature_fraction": MODE["share"], "feature_pre_filter": False}
    binned, gains = lightgbm.Dataset(columns, labels[:, 0], weight=weights, params=settings), np.zeros(columns.shape[1])
    residuals = labels.copy()
    for seed, label in enumerate(labels.T):
        booster = lightgbm.Booster(settings | {"seed": seed}, binned.set_label(label))
        for _ in range(max(_N_ROUNDS // labels.shape[1], 10)):
            on_step()
            booster.update()
        gains += booster.feature_importance("gain")
        if MODE["residual"]:
            residuals[:, seed] -= booster.predict(columns)
    return gains, residuals


def _sample(part: Part, shape: TableShape) -> Part:
    n_rows = min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS // n_own_columns(shape) + 1)
    rows = np.sort(np.random.default_rng(0).permutation(len(part.labels))[:n_rows])
    inputs = {name: part.inputs[name][rows] for name in ("numeric", "categorical")}
    return Part(inputs, part.labels[rows], None if part.weights is None else part.weights[rows])


def _as_recipe(features: Iterable[_Feature]) -> Recipe:
    return np.array(list(features), np.int64).reshape(-1, 3)


def _within(recipe: Recipe, n_columns: int, shape: TableShape) -> Recipe:
    return recipe[widths(recipe, shape).cumsum() <= n_columns]
