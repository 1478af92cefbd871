import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from keirin.data.cells.values import feature_cells, label_values
from keirin.data.profiling.describe import describe
from keirin.errors import InputError


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "-2e3", "+.5", "7."], [1.5, -2000, 0.5, 7]),
        (["1,5", "1,234", "1,2E-3"], [1.5, 1.234, 0.0012]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\u202f234,5"], [1234.5, 1234, 1234.5]),
        (["1'234.5", "−2", "１２", "(3.5)", "3.5-", "$4", "5 %"], [1234.5, -2, 12, -3.5, -3.5, 4, 5]),
        (["1", "", "?", "n/a", "inf", "-1e999"], [1, nan, nan, nan, nan, nan]),
    ],
)
def test_numbers_are_read_as_people_write_them(table_of, cells, numbers):
    table = table_of(x=cells, y="ab")
    assert_array_equal(feature_cells(table, describe(table))["x"][: len(cells)], numbers)


@pytest.mark.parametrize(
    ("row", "number", "guessed"),
    [
        ("1.234;1,5", 1234, False),
        ("1,234;1.5", 1234, False),
        ("1,234;1,5", 1.234, False),
        ("1.234,1", 1.234, False),
        ("1,234;1", 1.234, True),
        ("1.234;1", 1.234, True),
        ('"1,234",1', 1234, True),
        ('1.234,"1,5"', 1.234, True),
    ],
)
def test_a_number_that_reads_two_ways_follows_the_file_or_gets_a_warning(read, row, number, guessed):
    lines = ["x,z,y", row + ",a", "2,2,b"] if ";" not in row else ["x;z;y", row + ";a", "2;2;b"]
    table = read("\n".join(lines[:1] + lines[1:] * 10))
    assert feature_cells(table, describe(table))["x"][0] == number
    assert bool(table.warnings) == guessed


def test_one_mistyped_comma_does_not_turn_decimals_into_thousands(table_of):
    with pytest.raises(InputError, match='"93,2" is not a number'):
        describe(table_of(x=["93,2", *(f"93.{900 + i}" for i in range(59))], y="ab"))


@pytest.mark.parametrize(
    ("row", "size"),
    [("1,234;Red;no", 1.234), ("1.234;Red;no", 1234), ("1.5;Red;no", 1.5), ("1.234,Red,no", 1.234)],
)
def test_a_small_file_borrows_the_training_files_decimal_mark(read, trained, row, size):
    assert feature_cells(read(row, like=trained), trained)["size"].tolist() == [size]


def test_columns_match_in_any_order_and_case_and_categories_in_any_form(read, trained):
    content = " RIPE ,extra,Colour,size\nTRUE,x,RED,1\n0,x,Cafe\u0301,2\n,x,3.0,3\nNo,x,NA,4\n"
    cells = feature_cells(read(content, like=trained), trained)
    assert list(cells) == ["size", "colour", "ripe"]
    assert cells["colour"].to_pylist() == ["red", "café", "3", None]
    assert_array_equal(cells["ripe"], [1, 0, nan, 0])


def test_a_column_never_stands_in_for_its_namesake_in_another_case(read, table_of):
    profile = describe(table_of(x=[1, 2], X=[3, 4], y="ab"))
    with pytest.raises(InputError, match='lacks the column "X"'):
        feature_cells(read("x,z\n1,2\n", like=profile), profile)


def test_na_stays_a_category_where_training_found_it_to_be_one(read, table_of):
    profile = describe(table_of(region=["EU", "NA", ""], y="ab"))
    assert feature_cells(read("region\nNA\n", like=profile), profile)["region"].to_pylist() == ["na"]


def test_long_codes_stay_distinct(table_of):
    table = table_of(code=["12345678901234567890", "12345678901234567891", "x"], y="ab")
    assert len(feature_cells(table, describe(table))["code"].unique()) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size,grade\n1,A\n", 'lacks the columns "colour", "ripe"'),
        ("size,color,ripe\n1,Red,no\n", 'lacks the column "colour".*Did you mean "color"'),
        ("size,colour,ripe\n1,Red,no\nbig,Red,no\n", 'data.csv, row 3, column "size": "big" is not a number'),
        ("size,colour,ripe\n1,Red,maybe\n", 'data.csv, row 2, column "ripe": "maybe" is neither yes nor no'),
    ],
)
def test_a_missing_column_or_a_bad_cell_is_named(read, trained, content, message):
    with pytest.raises(InputError, match=message):
        feature_cells(read(content, like=trained), trained)


def test_labels_become_class_indices_with_one_more_for_the_unseen(read, trained):
    table = read("size,colour,grade\n1,x,b\n1,x,A\n1,x,C\n1,x,\n1,x,NA\n", like=trained)
    assert_array_equal(label_values(table, trained), [1, 0, 2, nan, nan])


def test_a_last_full_stop_changes_no_class_and_no_category(read, trained):
    table = read("size,colour,ripe,grade\n1,Red.,no,B.\n1,n.a.,no,A\n", like=trained)
    assert_array_equal(label_values(table, trained), [1, 0])
    assert feature_cells(table, trained)["colour"].to_pylist() == ["red", None]


def test_a_quantity_is_its_number(table_of):
    table = table_of(x=[1, 2], y=["1,5", "2", "", "3"])
    assert_array_equal(label_values(table, describe(table))[:4], [1.5, 2, nan, 3])


def test_labels_need_their_column(read, trained):
    with pytest.raises(InputError, match='lacks the label column "grade"'):
        label_values(read("size,colour,ripe\n1,Red,no\n", like=trained), trained)


def test_an_empty_table_gives_empty_values(read, trained):
    table = read("size;colour;ripe;grade\n", like=trained)
    assert [len(cells) for cells in feature_cells(table, trained).values()] == [0, 0, 0]
    assert label_values(table, trained).dtype == np.float64
