"""`keirin predict` takes a table a block of rows at a time, and its output is whole or absent."""

import csv
import io
import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import keirin
from keirin.data.cells import stored
from keirin.data.reading import scratch
from keirin.families.trees import forest
from keirin.model import predictor
from keirin.settings import Settings
from keirin_cli.csv_output import spelled, write_csv
from keirin_cli.main import main
from keirin_cli.signals import Terminated
from tests.support import samples
from tests.support.inline import Inline

ROWS = samples.frame("multiclass", n_rows=2 * predictor.BLOCK_ROWS + 5, seed=1).assign(id=lambda rows: rows.index)
ROWS.loc[3000:, "colour"] = "mauve"


@pytest.fixture(scope="module", params=["mlp", "trees"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    stack = Inline(Settings(home=folder / "home"))
    definitions = [d for d in samples.one_of_each_family() if d["name"] == request.param]
    job = stack.race({"definitions": definitions, "race": {"max_epochs": 1}}, samples.frame("multiclass"))
    (folder / "model.zip").write_bytes(stack.http.get(f"/v1/models/{job['model']}/download").data)
    stack.store.close()
    return folder / "model.zip"


@pytest.fixture
def small_blocks(monkeypatch):
    def small_blocks():
        monkeypatch.setattr(stored, "MOST_IN_MEMORY", 20_000)
        monkeypatch.setattr(stored, "BATCH_ROWS", 700)
        monkeypatch.setattr(scratch, "BLOCK", 10_000)
        monkeypatch.setattr(predictor, "_MOST_BATCHES", 1)
        monkeypatch.setattr(stored.StoredCells, "column", lambda *_: pytest.fail("A whole column was read."))

    return small_blocks


def predict(*arguments):
    with warnings.catch_warnings():  # the command changes how they are shown
        return CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False)


def test_blocks_give_the_bytes_and_warnings_of_the_whole_and_read_no_column_whole(model, small_blocks, tmp_path):
    header, *lines = ROWS.to_csv(index=False).splitlines(keepends=True)
    (data := tmp_path / "rows.csv").write_text("".join([header, *lines[:2500], ",,,,\n", header, *lines[2500:]]))
    with pytest.warns(match="row 2502 is empty|row 2503 repeats|1,101 of 4,101 rows") as caught:
        expected = keirin.load(model).predict_proba(data)
    whole = predict(model, data, "--keep", "ID")
    small_blocks()
    streamed = predict(model, data, "--keep", "ID")

    assert (streamed.stdout_bytes, streamed.stderr) == (whole.stdout_bytes, whole.stderr)
    assert streamed.stderr.splitlines() == [f"Warning: {tmp_path}/{warning.message}" for warning in caught]
    _, *rows = csv.reader(io.StringIO(streamed.stdout))
    assert [int(row[0]) for row in rows] == list(ROWS["id"])
    assert [list(map(float, row[2:])) for row in rows] == expected.tolist()


def test_a_bad_cell_in_the_last_block_is_named_before_anything_is_written(model, small_blocks, tmp_path):
    (data := tmp_path / "rows.csv").write_text(ROWS.to_csv(index=False) + "1,wide,red,low,0\n")
    (out := tmp_path / "out.csv").write_text("earlier")
    small_blocks()
    for done in (predict(model, data), predict(model, data, "--out", out)):
        assert (done.exit_code, done.stdout) == (2, "")
        assert f'row {len(ROWS) + 2}, column "width": "wide" is not a number' in done.stderr
    assert out.read_text() == "earlier"


def test_python_gets_the_bits_and_the_error_of_the_whole_from_blocks(model, monkeypatch):
    loaded, rows = keirin.load(model), ROWS[:3000]
    whole = loaded.predict_proba(rows)
    monkeypatch.setattr(predictor, "_MOST_BATCHES", 1)
    monkeypatch.setattr(forest, "_MANY_ROWS", predictor.BLOCK_ROWS)
    assert loaded.predict_proba(rows).tolist() == whole.tolist()
    bad = rows.astype(object)
    bad.loc[1, "width"], bad.loc[len(bad) - 1, "height"] = "wide", "tall"
    with pytest.raises(keirin.InputError, match=f'row {len(bad)}, column "height"'):
        loaded.predict(bad)


def test_a_table_with_no_rows_gives_the_header(model, tmp_path):
    ROWS[:0].to_csv(data := tmp_path / "rows.csv", index=False)
    assert predict(model, data).stdout == "prediction,probability_high,probability_low,probability_middle\n"


def test_output_that_is_cut_short_leaves_the_earlier_file_and_no_other(tmp_path):
    def rows():
        yield from [["x" * 1000]] * 1000
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 500_000  # it is written as it comes
        signal.raise_signal(signal.SIGTERM)

    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(Terminated):
        write_csv(str(out), ["a"], rows())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "earlier"}


def test_output_goes_through_a_link_and_keeps_the_files_mode(tmp_path):
    (target := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_csv(str(link), ["a"], [[1]])
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "a\n1\n", 0o600)


def test_output_goes_into_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        write_csv(str(pipe), ["a"], [[1]])
    assert (received.result(), pipe.is_fifo()) == ("a\n1\n", True)


@given(st.lists(st.floats()))
def test_floats_are_spelled_as_python_spells_them(numbers):
    assert list(map(str, spelled(numbers))) == list(map(repr, numbers))


@pytest.mark.parametrize("row", [["a", "b"], ["a,", "b"], ['"', ""], ["a\nb", "c"], ["a", 1.5], [""]])
def test_cells_are_quoted_as_the_csv_module_quotes_them(tmp_path, row):
    rows, expected = [["x"] * len(row), row], io.StringIO()
    write_csv(str(tmp_path / "out.csv"), rows[0], rows)
    csv.writer(expected, lineterminator="\n").writerows([rows[0], *rows])
    assert (tmp_path / "out.csv").read_text() == expected.getvalue()
