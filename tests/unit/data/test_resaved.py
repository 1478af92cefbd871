"""What a spreadsheet or a report writer does to a table: titles, units, and other spellings of the same thing."""

import pytest

from keirin.data.cells.column_names import match_names
from keirin.data.cells.values import feature_cells
from keirin.data.options import DatasetOptions
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError

ROWS = "red,1,2.5,a\nblue,2,3.5,b\n" * 10
DAYS = ["2024-01-31", "2024-02-03"]


@pytest.mark.parametrize("title", ["Fruit,,,\n,,,\n", "Fruit,,,\n", "Fruit,,,\nExported,2024-01-31,,\n\n"])
def test_a_padded_title_above_a_table_without_a_header_is_left_out(read, title):
    table = read(title + ROWS)
    assert table.cells == read(ROWS).cells
    assert "The text above it" in table.warnings[0]
    assert read(title + ROWS, like=describe(table)).cells == table.cells


def test_a_first_row_with_gaps_is_no_title(read):
    assert len(read("red,,,\n" + ROWS)) == 21


@pytest.mark.parametrize("units", [",kg,m/s,", ",-,-,", ",$,,", "[-],[kg],(per day),", "----,----,----,----"])
def test_a_row_of_units_below_the_header_is_left_out(read, units):
    table = read(f"colour,weight,speed,kind\n{units}\n{ROWS}")
    assert table.cells == read(f"colour,weight,speed,kind\n{ROWS}").cells
    assert table.warnings == ("data.csv, row 2 holds only units or dashes, and is left out.",)


@pytest.mark.parametrize("row", ["red,-,-,", ",-,2,", ",?,NA,", ",heavy,,", "green,kg,m,", ",(3),,"])
def test_a_first_row_with_a_value_or_a_mistake_is_no_row_of_units(read, row):
    assert len(read(f"colour,weight,speed,kind\n{row}\n{ROWS}")) == 21


@pytest.mark.parametrize("header", ["Unit Price;Stock Left", "UnitPrice;StockLeft", "unit.price;stock-left"])
def test_names_match_however_their_words_are_joined(read, table_of, header):
    profile = describe(table_of(stock_left=[1, 2], unit_price=[3, 4], y="ab"))
    cells = feature_cells(read(f"{header}\n7;8\n", like=profile), profile)
    assert (cells["unit_price"].tolist(), cells["stock_left"].tolist()) == ([7], [8])


def test_a_loose_match_never_takes_another_columns_name():
    assert match_names(["a_b", "ab"], ["AB"]) == {"ab": "AB"}
    assert match_names(["age 1-2", "x"], ["age 12", "-x"]) == {}


@pytest.mark.parametrize(
    ("name", "kind"),
    [("UserId", "identifier"), ("USERID", "identifier"), ("userid", "identifier"), ("PAID", "numeric")],
)
def test_an_id_is_known_by_its_name_in_any_letter_case(table_of, name, kind):
    assert describe(table_of(**{name: range(900, 0, -7)}, x=[1, 2], y="ab")).columns[0].kind == kind


@pytest.mark.parametrize("cell", ["1.169", "1,169"])
def test_a_mark_is_a_thousands_mark_where_training_had_whole_thousands(read, table_of, cell):
    profile = describe(table_of(amount=[276, 5951], n=[1, 2], y="ab"))
    assert feature_cells(read(f"amount;n\n{cell};1\n", like=profile), profile)["amount"].tolist() == [1169]


def test_a_training_file_saved_another_way_settles_no_mark_silently(read, table_of):
    profile = describe(table_of(x=[1.25, 2.5], n=[1, 2], y="ab"))
    table = read("x;n\n1,169;1\n", like=profile)
    assert feature_cells(table, profile)["x"].tolist() == [1.169]
    assert "read as a decimal mark" in table.warnings[0]
    assert "read as a thousands mark" in read("x\tn\n1,169\t1\n", like=profile).warnings[0]


def test_bare_hundreds_tip_a_guess_towards_thousands(read):
    table = read("amount;y\n" + "1.169;a\n276;b\n" * 10)
    assert feature_cells(table, describe(table))["amount"][:2].tolist() == [1169, 276]
    assert "read as a thousands mark" in table.warnings[0]


def days(read, profile, cells):
    table = read("day;n\n" + "".join(f"{cell};1\n" for cell in cells), like=profile)
    read_as = feature_cells(table, profile)["day"]
    if profile.columns[0].kind != "date":
        return read_as.to_pylist()
    return [moment and str(moment).removesuffix(" 00:00:00") for moment in read_as.tolist()]


@pytest.mark.parametrize(
    "cells",
    [
        ["31/01/2024", "03/02/2024"],
        ["1/31/24", "2/3/24"],
        ["31.01.2024", "3.2.2024"],
        ["2024/01/31", "2024/2/3"],
        ["31 Jan 2024", "03-FEB-24"],
        ["January 31, 2024", "Feb. 3 2024"],
        ["2024-01-31T00:00:00", "2024-02-03 12:00 AM"],
    ],
)
def test_a_date_is_the_same_however_either_file_spells_it(read, table_of, cells):
    assert days(read, describe(table_of(day=DAYS, n=[1, 2], y="ab")), cells) == DAYS
    profile = describe(table_of(day=cells, n=[1, 2], y="ab"))
    assert days(read, profile, DAYS) == DAYS
    assert days(read, profile, cells[1:]) == DAYS[1:]


def test_serial_numbers_times_gaps_and_words_in_a_column_of_dates(read, table_of):
    profile = describe(table_of(day=[*DAYS, ""], n=[1, 2], y="ab"), DatasetOptions(kinds={"day": "categorical"}))
    cells = ["45322", "45322,75", "1/31/2024 6:00 PM", "", "soon"]
    assert days(read, profile, cells) == [DAYS[0], "2024-01-31 18:00:00", "2024-01-31 18:00:00", None, "soon"]


def test_a_date_that_reads_two_ways_is_never_guessed(read, table_of):
    with pytest.raises(InputError, match=r'row 3, column "day": "03/02/2024" is a date, but .* like 2024-01-31'):
        days(read, describe(table_of(day=DAYS, n=[1, 2], y="ab")), ["01/01/2024", "03/02/2024"])
    as_typed = ["01/02/2024", "01/03/2024"]
    assert days(read, describe(table_of(day=as_typed, n=[1, 2], y="ab")), as_typed) == as_typed


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("fence", ["```", "```csv"])
def test_a_table_in_a_markdown_code_block_is_read_without_it(tmp_path, fence, ending):
    (tmp_path / "pasted").write_text(f"{fence}\nsize,label\n1,a\n2,b\n```\n".replace("\n", ending), newline="")
    table = read_table(tmp_path / "pasted")
    assert (table.text("size"), table.row_numbers.tolist(), table.warnings) == (["1", "2"], [3, 4], ())
