import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keirin.data.describe import describe
from keirin.data.encoding import encode, fit_encoder
from keirin.data.prepared import prepare
from keirin.data.reading import read_table
from keirin.data.splits import split
from keirin.errors import InputError
from tests.support import samples


@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(0, 5), st.integers(0, 99), st.booleans())
def test_each_labelled_row_is_in_one_part_and_each_class_in_proportion(sizes, n_unlabelled, seed, hold_out_test):
    labels = (
        np.random.RandomState(0).permutation([*np.repeat(range(len(sizes)), sizes), *[np.nan] * n_unlabelled]) * 1.0
    )
    parts = split(labels, is_quantity=False, hold_out_test=hold_out_test, seed=seed)
    assert sorted([*parts.train, *parts.validation, *parts.test]) == np.flatnonzero(~np.isnan(labels)).tolist()
    for label, size in enumerate(sizes):
        assert label in labels[parts.train]
        assert (label in labels[parts.validation]) == (size > 1)
        assert abs(np.sum(labels[parts.test] == label) - size * 0.2 * hold_out_test) <= 0.5


def test_a_quantity_is_split_evenly_along_its_range_and_by_the_seed():
    labels = np.arange(1000.0)
    first, again, other = (split(labels, is_quantity=True, hold_out_test=True, seed=seed) for seed in (0, 0, 1))
    assert (len(first.train), len(first.validation), len(first.test)) == (640, 160, 200)
    assert np.bincount(first.test // 100).tolist() == [20] * 10
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


def prepared(folder, table, test=None):
    table.to_csv(folder / "train.csv", index=False)
    parsed = read_table(folder / "train.csv")
    profile = describe(parsed)
    if test is not None:
        test.to_csv(folder / "test.csv", index=False)
        test = read_table(folder / "test.csv", source="test.csv", like=profile)
    return prepare(parsed, profile, test=test, seed=0)


def test_nothing_that_training_sees_depends_on_the_test_rows(tmp_path):
    table = samples.frame()
    before = prepared(tmp_path, table)
    table.loc[before.test.row_numbers - 2, ["height", "colour"]] = [1e6, "purple"]
    assert prepared(tmp_path, table).encoded.dumps() == before.encoded.dumps()


def test_the_encoder_is_fitted_on_training_rows_only(tmp_path):
    heights = prepared(tmp_path, samples.frame()).encoded.train.inputs["numeric"][:, 0]
    assert (heights.mean(), heights.std()) == pytest.approx((0, 1), abs=1e-5)


def test_a_users_test_file_leaves_every_row_to_training_and_validation(tmp_path):
    test = samples.frame(n_rows=50, seed=1)[["label", "colour", "width", "height"]]
    test.loc[0, "label"], test.loc[1, "label"] = None, "maybe"
    dataset = prepared(tmp_path, samples.frame(), test)
    assert (dataset.parts.train, dataset.parts.validation, dataset.parts.test) == (480, 120, 49)
    assert dataset.profile.warnings[-2:] == (
        "test.csv: rows with no label are not scored: 1.",
        "test.csv: rows of a class unseen in training count as mistakes: 1.",
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda test: test.drop(columns="width"), "width"),
        (lambda test: test.drop(columns="label"), "label"),
        (lambda test: test.assign(label=test["label"] + "."), "no label is a class of the training file"),
    ],
)
def test_a_test_file_that_could_not_be_scored_is_refused_before_the_race(tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, samples.frame(), spoil(samples.frame(n_rows=50)))


numbers = st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20).map(np.array)


@given(numbers, numbers)
def test_any_numbers_encode_to_finite_values(trained_on, given_later):
    encoder = fit_encoder({"x": trained_on}, np.zeros(len(trained_on)), n_classes=2)
    assert np.isfinite(encode(encoder, {"x": given_later})["numeric"]).all()
    assert np.all(np.diff(encoder.shape.bin_edges[0]) > 0)


def test_missing_rare_and_unseen_categories_share_code_zero():
    encoder = fit_encoder({"c": pa.array(["a", "a", "b", "b", "b", "rare", None])}, np.zeros(7), n_classes=2)
    coded = encode(encoder, {"c": pa.array(["b", "a", "rare", "new", None])})["categorical"]
    assert coded[:, 0].tolist() == [1, 2, 0, 0, 0]
