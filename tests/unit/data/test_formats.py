"""Archives, workbooks, Parquet and JSON."""

import datetime as dt
import gzip
import io
import json
import random
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from keirin.data.profiling.describe import describe
from keirin.data.reading import archives, parquet, scratch
from keirin.errors import InputError
from keirin_cli import texts
from tests.support import samples

FRAME = samples.frame(n_rows=60)
CSV = FRAME.to_csv(index=False).encode()


def cells(table):
    return {name: table.text(name) for name in table.names}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content, method)
    return archive.getvalue()


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def xlsx(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return written(book.save)


def xls(frame):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for j, value in enumerate(row):
            if not pd.isna(value):
                sheet.write(i, j, value)
    return written(book.save)


def parquet_of(**columns):
    return written(lambda file: pq.write_table(pa.table(columns), file))


SAVERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "xlsx": lambda frame: written(frame.to_excel, index=False, engine="openpyxl"),
    "ods": lambda frame: written(frame.to_excel, index=False, engine="odf"),
    "xls": xls,
    "parquet": lambda frame: frame.to_parquet(),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=2).encode(),
}
PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zip": lambda content: zipped({"d/": "", "d/t": content, "__MACOSX/d/._t": "x", "d/.DS_Store": "x"}),
}


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("form", SAVERS)
def test_every_format_gives_the_cells_of_the_csv_file(read, form, packing):
    expected = read(CSV)
    table = read(PACKERS[packing](SAVERS[form](FRAME)))
    assert cells(table) == cells(expected)
    assert table.warnings == ()
    assert describe(table).columns == describe(expected).columns


@pytest.mark.parametrize("form", SAVERS)
def test_a_prediction_file_in_any_format_keeps_its_real_numbers(read, trained, form):
    frame = pd.DataFrame({"ripe": ["no", "yes"], "size": [1.234, 5.678], "colour": ["Red", "Café"]})
    table = read(SAVERS[form](frame), like=trained)
    assert (table.text("size"), table.decimal_mark("size")) == (["1.234", "5.678"], ".")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CSV, "(utf-8, commas)"),
        (gzip.compress(SAVERS["jsonl"](FRAME)), "(gzip, JSON Lines)"),
        (zipped({"t.parquet": FRAME.to_parquet()}), '("t.parquet" in a zip, Parquet)'),
        (xls(FRAME), '(workbook, sheet "Data")'),
        ("1 1:1 5:1\n0 2:1 6:2\n" * 9, "(libsvm with 2 fields)"),
        ("1 1:1\n0 2:1 6:2\n" * 9, "(sparse libsvm)"),
    ],
    ids=lambda value: "" if len(value) > 40 else value,
)
def test_the_command_line_names_the_format(read, content, words):
    assert words in next(texts.reading(describe(read(content)).to_json(), source="x", label_was_given=True))


def test_notes_beside_a_zipped_table_are_named(read):
    table = read(zipped({"README.txt": "Hello", "t.csv.gz": gzip.compress(CSV)}))
    assert len(table) == 60
    assert table.warnings == ('data.csv: only "t.csv.gz" is read, and not "README.txt".',)


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda text: zipped({"t": text}), lambda text: zipped({"xl/workbook.xml": text})]
)
def test_a_file_that_unpacks_beyond_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", scratch.MIB)
    for content in (pack(b"1,2\n" * scratch.MIB), gzip.compress(pack(b"1,2\n" * scratch.MIB))):
        with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
            read(content)


def test_the_largest_visible_sheet_is_read_below_its_title_with_its_row_numbers(read):
    rows = [
        [None, "Ann", dt.datetime(2024, 1, 31), dt.date(2024, 2, 1), True, 3, "1,5"],
        [None, "Bo\nB", dt.datetime(2024, 1, 31, 8, 30), dt.date(2024, 2, 2), False, "#N/A", 1.234],
    ]
    header = [None, "name", "at", "on", "ok", "n", "typed"]
    data = [[], [None, "Sales, 2024"], [], header, *rows]
    table = read(xlsx(Notes=[["By Ann"]], Data=data, Old=[list(range(9))] * 9, hidden=["Old"]))
    assert cells(table) == {
        "name": ["Ann", "Bo\nB"],
        "at": ["2024-01-31 00:00:00", "2024-01-31 08:30:00"],
        "on": ["2024-02-01", "2024-02-02"],
        "ok": ["TRUE", "FALSE"],
        "n": ["3", ""],
        "typed": ["1,5", "1,234"],
    }
    assert (table.row_numbers.tolist(), table.format["sheet"], table.decimal_mark("typed")) == ([5, 6], "Data", ",")
    assert 'sheet, "Data", is read, and not "Notes".' in table.warnings[0]
    assert "starts at line 4" in table.warnings[1]


def test_a_stray_cell_in_a_sheets_far_corner_is_refused(read):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    with pytest.raises(InputError, match="stray cells"):
        read(written(book.save))


def test_parquet_types_are_spelled_as_in_a_csv_file(read):
    moment = dt.datetime(2024, 1, 31, 8, 30)
    expected = {
        "single": (pa.array([0.1, float("nan")], pa.float32()), "0.1"),
        "big": (pa.array([2**63 - 1, None]), "9223372036854775807"),
        "money": (pa.array([Decimal("1.50"), None]), "1.50"),
        "flag": (pa.array([True, None]), "True"),
        "a.b": (pa.array([" x ", None]).dictionary_encode(), "x"),
        "bytes": (pa.array(["é".encode(), None]), "é"),
        "day": (pa.array([moment.date(), None]), "2024-01-31"),
        "moment": (pa.array([moment, None]), "2024-01-31 08:30:00"),
        "zoned": (pa.array([moment, None], pa.timestamp("ms", "UTC")), "2024-01-31 08:30:00+00:00"),
        "span": (pa.array([dt.timedelta(hours=2), None]), "2:00:00"),
        "list": (pa.array([[1, 2], None]), "[1, 2]"),
        "nothing": (pa.nulls(2), ""),
    }
    table = read(parquet_of(**{name: column for name, (column, _) in expected.items()}))
    assert cells(table) == {name: [cell, ""] for name, (_, cell) in expected.items()}
    assert ['"list" holds lists' in warning for warning in table.warnings] == [True]


def test_the_index_that_pandas_stores_does_not_become_the_label(read):
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert read(shuffled.to_parquet()).names == list(FRAME)
    assert read(shuffled.rename_axis("id").to_parquet()).names == ["id", *FRAME]


def test_a_parquet_file_of_too_many_cells_is_refused(read, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_CELLS", 100)
    with pytest.raises(InputError, match="limit of 100 cells"):
        read(FRAME.to_parquet())


def test_json_rows_may_lack_keys_and_a_late_key_does_not_become_the_label(read):
    table = read('{"a": 1, "y": true}\n\n{}\r\n{"a": null, "b": [1], "y": false}'.encode("utf-16"))
    assert cells(table) == {"a": ["1", "", ""], "b": ["", "", "[1]"], "y": ["true", "", "false"]}
    assert '"b" holds lists' in table.warnings[0]


def test_an_empty_array_is_an_empty_prediction_file(read, trained):
    assert len(read("[]", like=trained)) == 0


REFUSALS = {
    'zip archive of 2 files: "a.csv", "b.csv"': zipped({"a.csv": CSV, "b.csv": CSV}),
    "no file in it": zipped({}),
    "damaged or truncated zip": zipped({"a.csv": CSV})[:-30],
    "other than deflate": zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2),
    "no workbook": zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
    "packed more than 3 times": gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))),
    "damaged workbook": zipped({"xl/workbook.xml": "<"}),
    "sheets are empty": xlsx(),
    'row 2, column "blob": the value is binary': parquet_of(blob=[b"a", b"\xff"]),
    "Parquet file that is damaged": FRAME.to_parquet()[:-9],
    r"row 2 \(line 3, column 7\) is not valid JSON": '{"a": 1}\n\n{"a": }\n',
    r"row 2 \(line 1, column 10\) is not valid JSON": '[{"a": 1}',
    "more after the array's end": '[{"a": 1}]\n[{"a": 2}]',
    "row 2 is not a JSON object": '[{"a": 1}, 2]',
    'row 1 gives column "a" twice': '{"a": 1, "a": 2}',
    'row 2, column "a": the value is not valid Unicode': '{"a": 1}\n{"a": "\\ud800"}',
    "too deeply nested": '{"a": ' + "[" * 100_000,
    "a single JSON object": FRAME.to_json(),
    "JSON with no values": "[{}]",
    "more than 10,000 columns": json.dumps([dict.fromkeys(range(10_001))]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_file_that_holds_no_one_table_is_refused_with_its_cause(read, message):
    with pytest.raises(InputError, match=rf"^data\.csv.*{message}"):
        read(REFUSALS[message])


@pytest.mark.parametrize(
    ("content", "n_tries"),
    [
        (zipped({"t": CSV}), 300),
        (gzip.compress(CSV, mtime=0), 100),
        (FRAME.to_parquet(compression=None), 300),
        (SAVERS["jsonl"](FRAME[:3]), 300),
        (SAVERS["json"](FRAME[:3]), 300),
        (b"1 1:0.5 7:1\n0 2:1 # note\n-1 qid:3 4:1e-3\n", 300),
        (xls(FRAME[:3]), 20),
    ],
    ids=["zip", "gzip", "parquet", "jsonl", "json", "libsvm", "xls"],
)
def test_a_damaged_file_gives_a_whole_table_or_an_input_error(read, content, n_tries):
    rng = random.Random(0)
    for _ in range(n_tries):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.choice([1, 1, 1, 0, 2])] = [rng.choice([rng.randrange(256), rng.choice(content)])]
        try:
            table = read(bytes(damaged))
        except InputError as error:
            assert str(error).startswith("data.csv")
        else:
            assert {len(column) for column in cells(table).values()} == {len(table)}
