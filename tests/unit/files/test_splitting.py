"""The split: its sizes, and what it must not depend on."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from keirin.data.files.labelling.splitting import Rows, split
from keirin.data.files.listing.layout import NO_PART, TEST, TRAIN
from keirin.data.options import DatasetOptions
from tests.support import pictures


def rows_of(labels, twins=None, batches=None):
    n_rows = len(labels)
    return Rows(
        labels=np.array(labels, np.int32),
        parts=np.full(n_rows, NO_PART, np.int32),
        is_pinned=np.zeros(n_rows, bool),
        batches=np.zeros(n_rows, np.int32) if batches is None else np.array(batches, np.int32),
        twins=np.arange(n_rows, dtype=np.int32) if twins is None else np.unique(twins, return_inverse=True)[1],
    )


@pytest.mark.parametrize(
    ("n_rows", "options", "expected"),
    [
        (6, {}, (3, 1, 2, 4)),
        (490, {}, (313, 79, 98, 5)),
        (500, {}, (320, 80, 100, 1)),
        (500, {"folds": 4}, (300, 100, 100, 4)),
        (100, {"folds": 1}, (64, 16, 20, 1)),
        (9_000, {"no_test": True}, (7_200, 1_800, 0, 1)),
        (10_000, {"no_test": True}, (9_000, 1_000, 0, 1)),
        (100_000, {}, (75_000, 5_000, 20_000, 1)),
    ],
)
def test_the_parts_sizes(n_rows, options, expected):
    parts = split(rows_of(np.arange(n_rows) % 2), DatasetOptions(**options))
    assert (*map(len, parts.folds[0]), len(parts.test), len(parts.folds)) == expected


def test_every_class_is_spread_over_the_parts_and_folds(prepare, texts):
    prepared = prepare(texts({"a": 50, "b": 25, "c": 2, "d": 1}))
    assert np.bincount(list(prepared.test_labels.values())).tolist() == [10, 5]
    for fold in prepared.folds:
        assert np.bincount(fold.validation.labels.astype(int))[:2].tolist() == [8, 4]
        assert set(fold.train.labels) == {0, 1, 2, 3}
    assert 'never validated: "d"' in prepared.warned


def test_neither_a_wrapper_nor_the_format_changes_the_dataset_but_the_seed_does(prepare):
    first = prepare(pictures.images(8))
    other = prepare(pictures.images(8, under="wrapper/train/", form="BMP"))
    arrays = [load_file(one.files.encoded) for one in (first, other)]
    assert [name for name, array in arrays[0].items() if not np.array_equal(array, arrays[1][name])] == ["names"]
    assert other.test == first.test != prepare(pictures.images(8), seed=1).test


def test_files_sent_under_one_name_split_alike_in_any_order(prepare, loose, texts):
    files = [("same", content) for content in texts({"c": 20}).values()]
    first, second = (prepare(texts({"a": 5}), loose(sent, label="c")) for sent in (files, files[::-1]))
    assert (first.train, first.test) == (second.train, second.test)


FILES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 60), st.integers(0, 3)), min_size=1, max_size=80)


@settings(max_examples=150)
@given(FILES, st.sampled_from([1, 3]))
def test_each_file_is_in_one_part_with_its_twins_and_later_files_move_none(files, n_folds):
    def dealt(files):
        parts = split(rows_of(*zip(*files, strict=True)), DatasetOptions(folds=n_folds))
        for train, validation in parts.folds:
            assert sorted([*train, *validation, *parts.test]) == list(range(len(files)))
        validated = {row: fold for fold, (_, rows) in enumerate(parts.folds) for row in rows}
        return ["test" if row in parts.test else validated.get(row, "train") for row in range(len(files))]

    parts = dealt(files)
    assert len({(twin, part) for (_, twin, _), part in zip(files, parts, strict=True)}) == len({f[1] for f in files})
    earlier = [row for row, (_, _, batch) in enumerate(files) if batch < 2]
    for row, part in zip(earlier, dealt([files[row] for row in earlier]) if earlier else (), strict=True):
        assert part == parts[row] if n_folds == 1 else (part == "test") == (parts[row] == "test")


def test_files_added_one_at_a_time_still_fill_the_parts(prepare, loose, texts):
    sources = [loose({"x": content}, label=name[0]) for name, content in texts({"a": 10, "b": 10}).items()]
    assert prepare(*sources, folds=1).sizes == (12, 4, 4, 1)


@pytest.mark.parametrize("part", [None, "train", "validation", "test"])
@pytest.mark.parametrize("folders", [[""], ["train/", "val/"], ["train/", "test/"], ["train/", "val/", "test/"]])
def test_added_files_move_no_earlier_file(prepare, loose, texts, folders, part):
    files = texts({f"{folder}{name}": 20 for folder in folders for name in "ab"})
    added = texts({"added": 20})
    before, after = prepare(files, folds=1), prepare(files, loose(added, label="c", part=part), folds=1)
    for name in ("train", "validation", "test"):
        assert set(getattr(after, name)) - set(added.values()) == set(getattr(before, name))
        n_drawn = {"train": 13, "validation": 3, "test": 4}[name]
        assert len(set(getattr(after, name)) & set(added.values())) == (20 * (name == part) if part else n_drawn)


def test_an_archive_added_to_the_test_part_keeps_the_test_part_that_was_drawn(prepare, zipped, loose, texts):
    files, added = texts({"a": 10, "b": 10}), texts({"a": 2, "b": 2}, start=10)
    after = prepare(files, loose({"more.zip": zipped(added).path.read_bytes()}, part="test"))
    assert set(after.test) == {*prepare(files).test, *added.values()}


def test_an_added_copy_joins_its_twin(prepare, loose, texts):
    files = texts({"a": 20, "b": 20})
    before = prepare(files, folds=1)
    after = prepare(files, loose(texts({"a": 20}), label="a"), folds=1)
    assert (set(after.test), set(after.validation)) == (set(before.test), set(before.validation))
    assert not after.profile.duplicates


def test_parts_that_nobody_gave_are_drawn_from_files_sent_for_training(prepare, loose, texts):
    training = [loose(texts({name: 10}), label=name, part="train") for name in "ab"]
    assert prepare(*training).sizes == (12, 16, 4, 5)
    assert prepare(*training, loose({"x": b"x"}, label="a", part="test")).sizes == (16, 20, 1, 5)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from([None, None, "train", "train", "test"]), st.integers(1, 6)),
        min_size=3,
        max_size=8,
    )
)
def test_no_run_of_additions_moves_a_file_into_the_test_part(additions):
    labels, parts, batches = (
        np.repeat(column, [n for _, _, n in additions]).astype(np.int32)
        for column in zip(
            *(
                ("abc".index(name), {None: NO_PART, "train": TRAIN, "test": TEST}[part], i)
                for i, (name, part, _) in enumerate(additions)
            ),
            strict=True,
        )
    )
    seen = set()
    for stop in np.cumsum([n for _, _, n in additions]):
        rows = replace(
            rows_of(labels[:stop], batches=batches[:stop]), parts=parts[:stop], is_pinned=parts[:stop] != NO_PART
        )
        test = set(split(rows, DatasetOptions()).test)
        assert not test & seen
        seen |= set(range(stop)) - test


def test_identical_files_in_two_given_parts_or_classes_are_reported_and_left(prepare, texts):
    long = bytes(5000)
    files = texts({"train/a": 5, "train/b": 5, "test/a": 2, "test/b": 2})
    files |= {"test/a/copy": b"train/a/0", "train/b/copy": b"train/a/1", "train/b/again": b"train/b/2"}
    prepared = prepare(files | {"train/a/long": long + b"1", "test/a/long": long + b"2"})
    assert prepared.profile.duplicates == (["test/a/copy", "train/a/0"], ["train/a/1", "train/b/copy"])
    assert prepared.parts.test == 6
    assert (
        "two parts" in prepared.profile.warnings[0] and '"test/a/copy" and "train/a/0"' in prepared.profile.warnings[0]
    )
    assert "two classes" in prepared.profile.warnings[1]
