"""What one cell shows about how to read its column holds in every block of rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from keirin.data.cells import stored
from keirin.data.cells.categories import FEW, categories, plain_texts
from keirin.data.cells.dates import DAY_FIRST, MONTH_FIRST, PLAIN
from keirin.data.cells.values import feature_cells, features_in_blocks
from keirin.data.profile import Column, Profile
from keirin.data.reading import scratch
from keirin.errors import InputError

FROM_A_WORKBOOK = {"type": "excel"}
# A column's kind, the training file's format, the cells of most rows, the last cell, and what the first row reads as.
COLUMNS = {
    "a late decimal comma": ("numeric", {}, [f"1,{n}" for n in range(200, 206)], "1,5", 1.2),
    "late hundreds": ("numeric", {}, ["1,200"], "276", 1200.0),
    "outnumbered proof": ("numeric", {}, [f"1.{n}" for n in range(200, 260)], "1,5", "row 1102"),
    "a late percent sign": ("numeric", FROM_A_WORKBOOK, ["12"], "5%", 0.12),
    "true and false": ("numeric", {}, ["true", "false"], "", 1.0),
    "a late truth after gaps": ("numeric", {}, ["NA"], "true", "nan"),
    "a late number after truths": ("numeric", {}, ["true"], "2", "row 2,"),
    "a late word": ("numeric", {}, ["1"], "one", "row 1102,"),
    "a late maybe": ("boolean", {}, ["yes"], "maybe", "row 1102,"),
    "a late day first": ("date", {"dates": {"x": MONTH_FIRST}}, ["03/02/2024"], "31/01/2024", "2024-02-03"),
    "a late month first": ("date", {}, ["03/02/2024"], "01/31/2024", "2024-03-02"),
    "the commoner order": ("date", {}, ["31/01/2024"], "01/31/2024", "row 1102,"),
    "no order": ("date", {}, ["2024-01-31"], "03/02/2024", "row 1102,"),
    "bare hours": ("date", {}, ["2024-01-31T18"], "", "2024-01-31T18"),
    "bare hours and a word": ("date", {}, ["2024-01-31T18"], "NA", "row 2,"),
    "counts of days": ("date", {}, ["45322"], "31 Jan 2024", "2024-01-31"),
    "dated categories": ("categorical", {"dates": {"x": DAY_FIRST}}, ["03/02/2024"], "01/31/2024", "2024-03-02"),
    "dated categories in no order": ("categorical", {"dates": {"x": PLAIN}}, ["2024-01-31"], "3/2/24", "row 1102,"),
}


def profile_of(kind, record):
    roles = (("x", kind, "feature"), ("n", "numeric", "label"))
    columns = tuple(Column(name=name, kind=kind, missing=0, role=role) for name, kind, role in roles)
    return Profile(
        rows=9, unlabelled=0, task="regression", label="n", classes={}, columns=columns, format=record, warnings=()
    )


def listed(blocks):
    try:
        return [str(cell) for cells in blocks() for cell in cells]
    except InputError as error:
        return [str(error)]


def in_blocks(table, profile):
    return listed(lambda: dict(features_in_blocks(table, profile, only={"x"}))["x"])


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_in_blocks_reads_as_it_does_whole(read, monkeypatch, name):
    kind, record, usual, last, first = COLUMNS[name]
    profile, cells = profile_of(kind, record), [*(usual[row % len(usual)] for row in range(1100)), last]
    content = "x,n\n" + "".join(f'"{cell}",1\n' for cell in cells)
    table = read(content, like=profile)
    whole = listed(lambda: [feature_cells(table, profile)["x"]])
    assert str(first) in whole[0]

    monkeypatch.setattr(stored, "BATCH_ROWS", 100)
    assert in_blocks(table, profile) == whole
    monkeypatch.setattr(stored, "MOST_IN_MEMORY", 2000)
    monkeypatch.setattr(scratch, "BLOCK", 1000)
    on_disk = read(content, like=profile)
    assert isinstance(on_disk.cells, stored.StoredCells)
    assert (in_blocks(on_disk, profile), on_disk.warnings) == (whole, table.warnings)


@pytest.mark.parametrize(("last", "first"), [("0.5", "12.0"), ("50", "0.12"), ("1%", "0.12")])
def test_a_workbook_holds_fractions_only_if_no_block_says_otherwise(read, monkeypatch, last, first):
    profile = profile_of("numeric", {"percents": {"x": 80}})
    table = replace(read("x,n\n" + "0.12,1\n" * 30 + f"{last},1\n"), format=FROM_A_WORKBOOK)
    monkeypatch.setattr(stored, "BATCH_ROWS", 10)
    assert in_blocks(table, profile)[0] == first


@pytest.mark.parametrize("rows", [range(500), [0, 1, 1, 250, 251, 499], [499, 0, 57, 57, 3]])
def test_blocks_of_a_table_on_disk_have_its_rows_and_their_numbers(read, monkeypatch, rows):
    for module, name, value in ((stored, "MOST_IN_MEMORY", 600), (stored, "BATCH_ROWS", 7), (scratch, "BLOCK", 300)):
        monkeypatch.setattr(module, name, value)
    blocks = list(read("x,n\n" + "".join(f"a,{n}\n" for n in range(500))).take(np.array(rows)).blocks(3))
    assert {len(block) for block in blocks[:-1]} == {3}
    assert [int(cell) for block in blocks for cell in block.text("n")] == list(rows)
    assert [number - 2 for block in blocks for number in block.row_numbers] == list(rows)


@pytest.mark.parametrize("record", [{}, {"na_is_a_value": ["x"]}])
def test_a_few_rows_have_the_categories_that_many_have(read, record):
    profile, rows = profile_of("categorical", record), "Red,1\nNA,1\n?,1\n03,1\nRED.,1\n"
    few, many = (feature_cells(read("x,n\n" + rows * n, like=profile), profile)["x"] for n in (1, FEW))
    assert few.equals(many[:5])
    assert few.to_pylist() == ["red", "na" if record else None, None, "3", "red"]


@pytest.mark.parametrize("fold", [plain_texts, lambda cells: categories(cells, ".")])
def test_a_few_cells_fold_as_many_do(fold):
    cells = ["Red", "a  B", "N.A.", "Mr.", "03", "3.0", "1,234", "12E3", "1e-2", "Straße", "'x'", "", "V57", "a 1"]
    assert fold(pa.array(cells)).to_pylist() == fold(pa.array(cells * FEW)).to_pylist()[: len(cells)]
