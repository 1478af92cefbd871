import numpy as np
import pytest

from keirin.data.cells import table as table_module
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells
from keirin.data.profiling.describe import describe
from keirin.errors import InputError


def test_a_column_is_found_in_any_case_and_an_unknown_one_is_named(read):
    table = read("Size,b\n1,2\n")
    assert table.text(" size") == ["1"]
    with pytest.raises(InputError, match=r'data\.csv has no column "sise"\. Did you mean "Size"'):
        table.text("sise")


def test_a_part_keeps_the_row_numbers_and_the_decimal_mark_of_the_whole(table_of):
    table = table_of(x=["1,5", "1,234"], y="ab")
    part = table.take(np.array([3, 1]))
    assert part.row_numbers.tolist() == [5, 3]
    assert feature_cells(part, describe(table))["x"].tolist() == [1.234, 1.234]


@pytest.mark.parametrize("rows", [[1, 0], []])
def test_a_saved_table_comes_back_whole(read, tmp_path, rows):
    table = read("Title\na.b;c;d\n1,5;é;\n2;x;2.5\n").take(np.array(rows))
    table.save(tmp_path / "table")
    loaded = Table.load(tmp_path / "table")
    assert loaded.cells.equals(table.cells)
    assert loaded.text("c") == table.text("c")
    assert loaded.row_numbers.tolist() == table.row_numbers.tolist()
    assert (loaded.source, loaded.format, loaded.warnings) == (table.source, table.format, table.warnings)


def test_a_table_from_a_newer_keirin_is_refused(read, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(table_module, "VERSION", table_module.VERSION + 1)
        read("a,b\n1,2\n").save(tmp_path / "table")
    with pytest.raises(InputError, match="newer Keirin"):
        Table.load(tmp_path / "table")


def test_a_damaged_table_is_refused(tmp_path):
    (tmp_path / "table").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        Table.load(tmp_path / "table")
