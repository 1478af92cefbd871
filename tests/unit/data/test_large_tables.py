"""With tiny limits, small files take the way of large ones: in blocks, and onto disk."""

import csv
import gc
import gzip
import io
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from keirin.data.cells import stored
from keirin.data.cells.table import Table
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import parquet, scratch
from keirin.errors import InputError
from tests.support import samples
from tests.support.encoded import stored_bytes

FRAME = samples.frame(n_rows=2500)
ROWS = "".join(f"{i},{i % 7}.5,é{i % 3}\n" for i in range(200))
HEAD = "n,size,kind\n" + ROWS


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def small_limits(home):
    @contextmanager
    def small_limits(block=301):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KEIRIN_HOME", str(home))
            patch.setattr(stored, "MOST_IN_MEMORY", 2 * block)
            patch.setattr(scratch, "BLOCK", block)
            patch.setattr(parquet, "_BATCH_CELLS", 1)
            yield

    return small_limits


def contents(table):
    return {name: table.text(name) for name in table.names}, table.row_numbers.tolist(), table.format, table.warnings


def outcome(read, content):
    try:
        return contents(read(content))
    except InputError as error:
        return str(error)


FILES = {
    "plain": HEAD + ROWS,
    "crlf": (HEAD + ROWS).replace("\n", "\r\n"),
    "cr": (HEAD + ROWS).replace("\n", "\r"),
    "gzip": gzip.compress(HEAD.encode()),
    "utf-16": HEAD.encode("utf-16"),
    "a late accent": (HEAD.replace("é", "e") + ROWS).encode("cp1252"),
    "a bad byte": HEAD.replace("\n", "\r\n").encode() + b"1,2,\xff\n",
    "extra rows": f"Title\n\n{HEAD},,\n\n{HEAD}Total,1388,\n",
    "a late decimal comma": "a;b\n" + "1,234;x\n" * 200 + "1,5;y\n" * 200,
    "stray quotes": f'{HEAD}1,2,"x\n{ROWS}1,2,5" nail\n1,2,"a"b\n{ROWS}',
    "swallowed rows": f'{HEAD}1,2,"x\n3,4,y"\n{ROWS}',
    "a ragged row": f"{HEAD}1,2\n{ROWS}",
    "a spare separator and a gap": f"{HEAD}1,2,x,\n{ROWS}1,2,\n{ROWS}",
    "an open quote": f'{HEAD}1,2,"x',
    "parquet": FRAME.to_parquet(),
    "libsvm": "1 1:0.5 7:2\r\n0 3:1\r\n" * 200,
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_read_in_blocks_gives_what_it_gives_whole(read, small_limits, name):
    whole = outcome(read, FILES[name])
    with small_limits():
        assert outcome(read, FILES[name]) == whole


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(
    cells=st.lists(st.text('ab ,"\n\ré', max_size=8), min_size=1, max_size=9),
    line_end=st.sampled_from(["\n", "\r\n"]),
    block=st.integers(30, 90),
)
def test_a_block_never_ends_inside_a_quoted_cell(read, small_limits, cells, line_end, block):
    file = io.StringIO()
    rows = [("n", "text"), *enumerate(cells * 12)]
    csv.writer(file, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    with small_limits(block):
        assert read(file.getvalue()).text("text") == [cell.strip() for cell in cells * 12]


@pytest.mark.parametrize("rows", [range(200), [199, 0, 57, 57, 3], []], ids=["all", "shuffled", "none"])
def test_rows_of_a_table_on_disk_are_saved_and_outlast_their_file(read, small_limits, tmp_path, rows):
    expected = contents(read(HEAD).take(np.array(rows)))
    with small_limits():
        part = read(HEAD).take(np.array(rows))
        part.save(tmp_path / "table")
        loaded = Table.load(tmp_path / "table")
    (tmp_path / "table").unlink()
    assert isinstance(part.cells, stored.StoredCells)
    assert isinstance(loaded.cells, stored.StoredCells) == (len(rows) == 200)
    assert contents(part) == contents(loaded) == expected


def test_a_table_on_disk_gives_the_same_dataset_and_leaves_nothing_behind(read, small_limits, home):
    def encoded(table):
        return stored_bytes(prepare(table, describe(table)).encoded)

    expected = encoded(read(FRAME.to_csv(index=False)))
    gc.collect()
    n_open = psutil.Process().num_fds()
    with small_limits(5000):
        table = read(FRAME.to_csv(index=False))
    assert psutil.Process().num_fds() == n_open + 1
    assert encoded(table) == expected
    del table
    assert psutil.Process().num_fds() == n_open
    assert list((home / "tmp").iterdir()) == []


def test_an_encoded_dataset_is_saved_as_safetensors_that_the_library_reads(read, tmp_path):
    table = read(FRAME[:100].to_csv(index=False))
    encoded = prepare(table, describe(table)).encoded
    encoded.save(tmp_path / "encoded")
    arrays, train = load_file(tmp_path / "encoded"), encoded.folds[0].train
    assert arrays["0.train.labels"].tolist() == train.labels.tolist()
    for name in ("numeric", "categorical"):
        assert arrays[f"0.train.inputs.{name}"].tolist() == train.inputs[name].tolist()
    with pytest.raises(OSError, match="No such file"):
        encoded.save(tmp_path / "absent" / "encoded")
