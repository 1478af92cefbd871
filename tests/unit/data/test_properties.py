import csv
import io
import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from keirin.data.cells.column_names import PADDING, unique_names
from keirin.data.cells.values import feature_cells, label_values
from keirin.data.options import DatasetOptions
from keirin.data.profiling.describe import describe
from keirin.errors import InputError

quick = settings(derandomize=True, database=None, deadline=None)
texts = st.text('ab ,;|"\n#é東', max_size=8)
pieces = st.sampled_from([*',,,;\t|""\'\n\n\n\r #.-\\\0é', "1", "25", "1,5", "size", "ripe", "NA", "sep=", "Total"])


@quick
@given(
    rows=st.lists(st.tuples(st.integers(0, 999), texts, texts), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_what_the_csv_module_writes_is_read_back(read, rows, separator, line_end, quoting, encoding):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("n", "first", "second"), *rows])
    table = read(file.getvalue().encode(encoding))
    assert table.names == ["n", "first", "second"]
    assert list(zip(*map(table.text, table.names), strict=True)) == [
        tuple(str(cell).strip(PADDING) for cell in row) for row in rows
    ]


@quick
@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=12, max_size=12, unique=True),
    marks=st.sampled_from([",.", ".,", " ,", "\u00a0,", "'."]),
)
def test_any_locales_numbers_are_read_back(table_of, cents, marks):
    numbers = [cent / 100 for cent in cents]
    cells = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    table = table_of(rows=12, x=cells, y="ab")
    profile = describe(table, DatasetOptions(kinds={"x": "numeric"}))  # or 999.99 might be a fill value
    assert feature_cells(table, profile)["x"].tolist() == numbers


@quick
@given(content=st.one_of(st.binary(max_size=60), st.lists(pieces, max_size=30).map("".join)))
def test_any_content_gives_values_or_an_input_error(read, trained, content):
    with suppress(InputError):
        table = read(content * 12)
        profile = describe(table)
        feature_cells(table, profile)
        label_values(table, profile)
    with suppress(InputError):
        feature_cells(read(content, like=trained), trained)


@quick
@given(st.lists(st.sampled_from(["", "a", "a_2", " a", "column_1", "column_2"]), max_size=8))
def test_column_names_come_out_unique(written):
    assert len(set(unique_names(written)) - {""}) == len(written)


@quick
@given(
    rows=st.lists(st.dictionaries(st.sampled_from("abc"), st.none() | st.integers() | texts), min_size=1, max_size=8),
    as_array=st.booleans(),
    indent=st.sampled_from([None, 1]),
)
def test_what_the_json_module_writes_is_read_back(read, rows, as_array, indent):
    rows = [{"n": 0}, *rows]
    table = read("\n".join(json.dumps(value, indent=indent) for value in ([rows] if as_array else rows)))
    assert {name: table.text(name) for name in table.names} == {
        key: ["" if row.get(key) is None else str(row[key]).strip() for row in rows] for key in set().union(*rows)
    }


@quick
@given(st.lists(st.dictionaries(st.integers(0, 9), st.floats(allow_nan=False)), max_size=8))
def test_sparse_libsvm_entries_are_read_back_in_any_order(read, rows):
    rows = [{1: 0.5}, {}, *rows]
    table = read("".join(f"{n} {' '.join(f'{i}:{v}' for i, v in row.items())}\n" for n, row in enumerate(rows)))
    assert table.text("label") == [str(n) for n in range(len(rows))]
    assert {name: list(map(float, table.text(name))) for name in table.names[:-1]} == {
        f"feature_{index}": [row.get(index, 0) for row in rows] for index in set().union(*rows)
    }


@quick
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(10, 19), st.floats(-9, 9)), max_size=8))
def test_libsvm_fields_are_read_back(read, rows):
    rows = [(0, 10, 0.5), (1, 11, 2.0), *rows]
    table = read("".join(f"1 {first}:1 {second}:{value}\n" for first, second, value in rows))
    assert table.names == ["field_1", "field_2", "field_2:value", "label"]
    assert list(zip(*(map(float, table.text(name)) for name in table.names[:-1]), strict=True)) == rows
