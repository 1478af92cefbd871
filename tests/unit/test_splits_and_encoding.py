import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keirin.data.encoding.fit import fit_encoders
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.data.splits import split, split_by_group, split_by_time
from keirin.errors import InputError
from keirin.targets import target_of
from tests.support import samples
from tests.support.encoded import encode, stored_bytes

seeded = settings(derandomize=True, deadline=None)
class_sizes = st.lists(st.integers(1, 60), min_size=2, max_size=6)
fold_counts = st.sampled_from([None, 1, 2, 5, 20])


def labels_of(sizes, n_unlabelled=0):
    return np.random.RandomState(0).permutation([*np.repeat(range(len(sizes)), sizes), *[np.nan] * n_unlabelled]) * 1.0


def assert_each_labelled_row_is_in_one_part(parts, labels):
    for train, validation in parts.folds:
        assert sorted([*train, *validation, *parts.test]) == np.flatnonzero(~np.isnan(labels)).tolist()
    validated = [row for _, validation in parts.folds for row in validation]
    assert len(validated) == len(set(validated))


@seeded
@given(class_sizes, st.integers(0, 5), st.integers(0, 99), st.booleans(), fold_counts)
def test_every_fold_trains_on_every_class_and_the_test_part_is_in_proportion(sizes, n_unlabelled, seed, hold, n_folds):
    labels = labels_of(sizes, n_unlabelled)
    parts = split(labels, DatasetOptions(seed=seed, folds=n_folds), is_regression=False, hold_out_test=hold)
    assert_each_labelled_row_is_in_one_part(parts, labels)
    for label, size in enumerate(sizes):
        assert all(label in labels[train] for train, _ in parts.folds)
        assert any(label in labels[validation] for _, validation in parts.folds) == (size > 1)
        assert abs(np.sum(labels[parts.test] == label) - size * 0.2 * hold) <= 0.5


@seeded
@given(class_sizes, st.integers(4, 50), st.integers(0, 99), st.booleans(), st.booleans(), fold_counts)
def test_no_group_is_in_two_parts_or_folds(sizes, n_groups, seed, hold, is_regression, n_folds):
    labels = labels_of([*sizes, 10], n_unlabelled=2)
    groups = np.random.RandomState(seed).randint(n_groups, size=len(labels)) * 1.0
    parts = split_by_group(
        labels, groups, DatasetOptions(seed=seed, folds=n_folds), is_regression=is_regression, hold_out_test=hold
    )
    assert_each_labelled_row_is_in_one_part(parts, labels)
    assert parts.is_whole(hold) or len(set(groups[~np.isnan(labels)])) < 3
    for fold in parts.folds:
        assert sum(len(set(groups[rows])) for rows in (*fold, parts.test)) == len(set(groups[~np.isnan(labels)]))


def test_a_giant_group_and_a_rare_class_go_to_training():
    groups = np.concatenate([np.zeros(500), np.arange(500) // 25 + 1])
    labels = np.append(np.arange(999) % 2, 2.0)
    for seed in range(5):
        parts = split_by_group(
            labels, groups, DatasetOptions(seed=seed, folds=1), is_regression=False, hold_out_test=True
        )
        assert {0, 999} <= set(parts.folds[0][0])


@seeded
@given(class_sizes, st.integers(3, 200), st.booleans())
def test_a_split_by_time_never_looks_ahead(sizes, n_times, hold):
    labels = labels_of([*sizes, 10])
    times = np.random.RandomState(0).permutation(len(labels)) % n_times * 1.0
    parts = split_by_time(labels, times, hold_out_test=hold)
    ((train, validation),) = parts.folds
    assert_each_labelled_row_is_in_one_part(parts, labels)
    assert parts.is_whole(hold) and bool(len(parts.test)) == hold
    assert times[train].max() < times[validation].min()
    assert times[validation].max() < times[parts.test].min(initial=np.inf)


def test_a_quantity_is_split_evenly_along_its_range_and_by_the_seed():
    labels = np.arange(1000.0)
    first, again, other = (
        split(labels, DatasetOptions(seed=seed), is_regression=True, hold_out_test=True) for seed in (0, 0, 1)
    )
    assert [tuple(map(len, fold)) for fold in first.folds] == [(640, 160)] * 5
    assert np.bincount(first.test // 100).tolist() == [20] * 10
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


@pytest.mark.parametrize(("n_rows", "n_folds"), [(3_999, 5), (4_000, 1)])
def test_only_a_small_table_has_folds_by_default(n_rows, n_folds):
    assert (
        len(split(np.arange(n_rows) % 2.0, DatasetOptions(seed=0), is_regression=False, hold_out_test=False).folds)
        == n_folds
    )


def prepared(folder, table, test=None):
    table.to_csv(folder / "train.csv", index=False)
    parsed = read_table(folder / "train.csv")
    profile = describe(parsed)
    if test is not None:
        test.to_csv(folder / "test.csv", index=False)
        test = read_table(folder / "test.csv", source="test.csv", like=profile)
    return prepare(parsed, profile, test=test)


def test_nothing_that_training_sees_depends_on_the_test_rows(tmp_path):
    table = samples.frame()
    before = prepared(tmp_path, table)
    table.loc[before.test.row_numbers - 2, ["height", "colour"]] = [1e6, "purple"]
    assert stored_bytes(prepared(tmp_path, table).encoded) == stored_bytes(before.encoded)


def test_the_encoder_is_fitted_on_training_rows_only(tmp_path):
    heights = prepared(tmp_path, samples.frame()).encoded.folds[0].train.inputs["numeric"][:, 0]
    assert (heights.mean(), heights.std()) == pytest.approx((0, 1), abs=1e-5)


def test_a_users_test_file_leaves_every_row_to_training_and_validation(tmp_path):
    test = samples.frame(n_rows=50, seed=1)[["label", "colour", "width", "height"]]
    test.loc[0, "label"], test.loc[1, "label"] = None, "maybe"
    dataset = prepared(tmp_path, samples.frame(), test)
    assert (dataset.parts.train, dataset.parts.validation, dataset.parts.test) == (480, 600, 49)
    assert dataset.profile.warnings[-2:] == (
        "test.csv: rows with no label are not scored: 1.",
        "test.csv: rows of a class unseen in training count as mistakes: 1.",
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda test: test.drop(columns="width"), "width"),
        (lambda test: test.drop(columns="label"), "label"),
        (lambda test: test.assign(label=test["label"] + "!"), "no label is a class of the training file"),
    ],
)
def test_a_test_file_that_could_not_be_scored_is_refused_before_the_race(tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, samples.frame(), spoil(samples.frame(n_rows=50)))


def fitted(cells):
    return fit_encoders({"x": cells}, np.zeros(len(cells)), [np.arange(len(cells))], target=target_of("binary", "ab"))[
        0
    ]


numbers = st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20).map(np.array)


@given(numbers, numbers)
def test_any_numbers_encode_to_finite_values(trained_on, given_later):
    encoder = fitted(trained_on)
    assert np.isfinite(encode(encoder, {"x": given_later})["numeric"]).all()
    assert np.all(np.diff(encoder.shape.bin_edges[0]) > 0)


def test_missing_rare_and_unseen_categories_share_code_zero():
    encoder = fitted(pa.array(["a", "a", "b", "b", "b", "rare", None]))
    coded = encode(encoder, {"x": pa.array(["b", "a", "rare", "new", None])})["categorical"]
    assert coded[:, 0].tolist() == [1, 2, 0, 0, 0]
