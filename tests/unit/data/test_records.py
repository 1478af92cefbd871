import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from keirin.data.cells.values import feature_cells, label_values
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table, table_from_records, write_frame
from keirin.errors import InputError

ROWS = [[1.234, "Red", True], [nan, 3.0, False]]
NAMES = ["size", "colour", "ripe"]


def values(records, profile):
    return feature_cells(table_from_records(records, like=profile), profile)


@pytest.mark.parametrize(
    "records",
    [
        ROWS,
        [[*row, "A"] for row in ROWS],
        np.array(ROWS, dtype=object),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, columns=NAMES, index=[9, 4]).iloc[:, ::-1],
        [dict(zip(NAMES, row, strict=True)) for row in ROWS],
        [{"SIZE": "1,234", "colour": " red", "ripe": "yes", "id": 1}, {"Colour": 3, "ripe": 0}],
    ],
)
def test_rows_in_any_container_give_the_same_values(trained, records):
    cells = values(records, trained)
    assert_array_equal(cells["size"], [1.234, nan])
    assert cells["colour"].to_pylist() == ["red", "3"]
    assert_array_equal(cells["ripe"], [1, 0])


def test_real_numbers_beside_strings_ignore_the_decimal_comma(trained):
    rows = [[size, None, None] for size in (1.234, "1.234", "2,5", 7, float("inf"))]
    assert_array_equal(values(rows, trained)["size"], [1.234, 1234, 2.5, 7, nan])


def test_no_rows_are_an_empty_table(trained):
    assert len(values([], trained)["size"]) == 0


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"size": 1, "colour": "x"}], 'lacks the column "ripe"'),
        ([{}], "lacks the columns"),
        ([{"size": 1}, {"size": [1]}], 'row 2, column "size": the value is not a single'),
        ([{"size": 1, "Size": 2}], 'row 1 gives column "size" twice'),
        ([{"colour": "\ud800"}], 'row 1, column "colour": the value is not valid Unicode'),
        ([["big", "x", True]], 'row 1, column "size": "big" is not a number'),
        ([[1, "x", True], [1]], "row 2 is not a list of 3 values"),
        ([{"size": 1}, 5], "row 2 is not a dict"),
        (np.zeros((2, 7)), "7 columns, but the training data has 4"),
        (np.zeros(3), "not a table"),
        ({"size": 1}, "not a table"),
    ],
)
def test_bad_rows_are_refused_with_their_place(trained, records, message):
    with pytest.raises(InputError, match=message):
        values(records, trained)


def test_a_frame_gives_the_same_values_from_its_file_as_from_memory(tmp_path):
    floats = np.random.default_rng(0).normal(size=40) * 10.0 ** np.arange(-20, 20)
    frame = pd.DataFrame(
        {
            0: floats,
            1: [1.234, 2.345] * 20,
            2: ["1,5", "2,25"] * 20,
            3: pd.array([1, None, 3, 4] * 10, dtype="Int64"),
            4: pd.Categorical(['a, "b"\nc', None, "Total", 3.0] * 10),
            5: [True, False] * 20,
            6: pd.to_datetime(["2024-01-01", None] * 20),
            7: np.arange(40, dtype=np.float32) / 7,
            ("y", "z"): [0, 1] * 20,
        },
        index=range(100, 140),
    )
    write_frame(frame, tmp_path / "frame")
    stored = read_table(tmp_path / "frame")
    profile = describe(stored)
    live = table_from_records(frame, like=profile)
    assert stored.names == [*"01234567", "('y', 'z')"]
    assert profile.warnings == ()
    cells = feature_cells(stored, profile)
    assert_array_equal(cells["0"], floats)
    assert (cells["1"][0], cells["2"][0]) == (1.234, 1.5)
    for name, column in feature_cells(live, profile).items():
        assert_array_equal(column.tolist(), cells[name].tolist())
    assert_array_equal(label_values(live, profile), label_values(stored, profile))


def test_a_frames_empty_rows_stay_rows(tmp_path):
    write_frame(pd.DataFrame({"a": [nan, 1, nan], "b": [None, "x", None]}), tmp_path / "frame")
    assert read_table(tmp_path / "frame").text("a") == ["", "1", ""]
