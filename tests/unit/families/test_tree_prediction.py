"""One row, and many rows, each take a quicker way than `Booster.predict`, and must get its very bits."""

import lightgbm
import numpy as np
import pytest

from keirin.families.trees.forest import joined, margins
from keirin.families.trees.quick_scorer import QuickScorer
from keirin.families.trees.single_row import SingleRowPredictor
from keirin.families.trees.text import read_trees


def rows(seed, n_codes):
    random = np.random.RandomState(seed)
    matrix = np.column_stack([random.normal(size=(1500, 3)).round(1), random.randint(n_codes, size=1500)])
    matrix[random.rand(1500) < 0.1, 0] = np.nan
    return matrix.astype(np.float32)


def boosted(n_classes=1, **settings):
    matrix = rows(0, n_codes=40)
    signal = np.nan_to_num(matrix[:, :3], nan=2).sum(axis=1) + matrix[:, 3] % 3 + (matrix[:, 1] == 0)
    aim = {"objective": "multiclass", "num_class": n_classes} if n_classes > 1 else {}
    data = lightgbm.Dataset(matrix, np.digitize(signal, [0, 2]) if aim else signal, categorical_feature=[3])
    settings = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 2, "min_data_per_group": 5} | aim | settings
    return lightgbm.train(settings, data, 30)


def scorer_of(booster):
    return QuickScorer.of(read_trees(joined("", booster)), booster.num_model_per_iteration())


@pytest.mark.parametrize(("n_classes", "n_leaves"), [(1, 2), (1, 8), (3, 9), (1, 31), (1, 64)])
def test_both_ways_give_lightgbms_bits_for_gaps_new_codes_and_far_numbers(n_classes, n_leaves):
    booster, matrix = boosted(n_classes, num_leaves=n_leaves), rows(1, n_codes=70)
    odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-35, -1e-35, 2e-35, -2e-35, 3e38]
    for column in range(3):
        matrix[20 * column : 20 * column + len(odd), column] = odd
    expected, single = margins(booster, matrix), SingleRowPredictor(booster)
    np.testing.assert_array_equal(scorer_of(booster).margins(matrix), expected)
    np.testing.assert_array_equal([single.margins(row[None])[0] for row in matrix[:100]], expected[:100])


def test_large_trees_and_trees_without_a_split_are_left_to_lightgbm():
    assert scorer_of(boosted(num_leaves=65)) is None
    assert scorer_of(boosted(min_gain_to_split=1e9)) is None
