import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from keirin.data.reading import read_table, write_frame
from keirin.errors import InputError
from keirin.sdk.labelling import labelled

X = np.arange(6).reshape(3, 2)


def cells(data, tmp_path):
    write_frame(data, tmp_path / "frame")
    table = read_table(tmp_path / "frame")
    return {name: table.text(name) for name in table.names}, table.format.get("categories")


@pytest.mark.filterwarnings("ignore:.*holds lists")
def test_typed_columns_become_the_cells_that_pandas_gives(tmp_path):
    table = pa.table(
        {
            "id": [2**60 + 1, None],
            "share": pa.array([0.1, None], pa.float32()),
            "price": [Decimal("1.50"), None],
            "ripe": [True, None],
            "day": [dt.date(2024, 2, 1), None],
            "at": pa.array([dt.datetime(2024, 2, 1, 9, 30), None], pa.timestamp("ns", "Europe/Paris")),
            "zip": pa.array(["01234", None]).dictionary_encode(),
            "tags": [["a", "b"], None],
        }
    )
    expected = cells(table.to_pandas(integer_object_nulls=True), tmp_path)
    assert expected[0]["id"] == ["1152921504606846977", ""] and expected[1] == ["zip"]
    assert cells(table, tmp_path) == cells(pl.from_arrow(table), tmp_path) == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (scipy.sparse.csr_matrix([[0, 2], [3, 0]]), {"0": ["0", "3"], "1": ["2", "0"]}),
        (np.ma.array([[1.5], [2.5]], mask=[[True], [False]]), {"0": ["", "2.5"]}),
        (np.array([(1, "a")], [("n", int), ("word", "U1")]), {"n": ["1"], "word": ["a"]}),
        (np.array([["2024-02-01"], ["NaT"]], "datetime64[ns]"), {"0": ["2024-02-01 00:00:00", ""]}),
        ([{"a": 1}, {"b": "x"}], {"a": ["1", ""], "b": ["", "x"]}),
    ],
)
def test_special_arrays_and_rows_are_read_as_what_they_mean(data, expected, tmp_path):
    assert cells(data, tmp_path)[0] == expected


@pytest.mark.parametrize(
    ("y", "name"),
    [
        ([5, 6, 5], "label"),
        ((5, 6, 5), "label"),
        ([[5], [6], [5]], "label"),
        (np.array([[5], [6], [5]]), "label"),
        (pa.array([5, 6, 5]), "label"),
        (pa.chunked_array([[5], [6, 5]]), "label"),
        (pd.Series([5, 6, 5], index=[2, 1, 0], name=0), "label"),
        (pd.DataFrame({"size": [5, 6, 5]}), "size"),
        (pl.Series("size", [5, 6, 5]), "size"),
        (pl.Series("1", [5, 6, 5]), "1_2"),
    ],
)
def test_labels_in_any_form_become_the_last_column(y, name):
    frame, label, *_ = labelled(X, y, None)
    assert (frame.names, label, list(frame.columns[-1].values)) == (["0", "1", name], name, [5, 6, 5])


@pytest.mark.parametrize("name", [0, np.int64(0), ("a", "b")])
def test_a_number_or_a_tuple_still_names_a_column(name):
    frame, label, *_ = labelled(pd.DataFrame({name: [1, 2], "x": [3, 4]}), name, None)
    assert (frame.names, label) == ([str(name), "x"], name)


@pytest.mark.parametrize(
    ("data", "y", "test", "message"),
    [
        (X, [1, 2], None, "y has 2 values, but there are 3 rows"),
        (X, X, None, "y must hold a single value for each row"),
        (X, [[1.5, 2], [2, 1], [3, 1]], None, "y must hold a single value for each row"),
        (X, [1, 2, 3], (X, [1]), "The test's y has 1 values"),
        (X[0], [1, 2], None, r"a 2-D array, not ndarray of shape \(2,\)"),
        (pl.Series([1, 2]), [1, 2], None, r"not Series of shape \(2,\)"),
        ({"a": [1]}, None, None, "not dict"),
        ([[1, 2], [3]], [1, 2], None, "row 2 is not a list of 2 values"),
        (X * 1j, [1, 2, 3], None, "complex numbers"),
        (pl.DataFrame({"thing": [object()]}), [1], None, 'Column "thing" holds Python objects'),
        ("rows.csv", [1, 2], None, "rows.csv is a path, so give the name"),
    ],
)
def test_what_is_no_table_or_does_not_fit_it_is_refused(data, y, test, message):
    with pytest.raises(InputError, match=message):
        labelled(data, y, test)
