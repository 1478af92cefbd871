"""examples/notebook.ipynb, in a real kernel."""

import gzip

import nbformat
from nbclient import NotebookClient

import keirin
from tests.support.samples import ROOT

TUNE = """
def train(run):
    print("trying", run.params["x"])
    return run.params["x"]

keirin.tune(train, {"x": [1, 2]}, maximize="height", workers=1).params
"""


def html(cell):
    return [output.data["text/html"] for output in cell.outputs if "text/html" in output.get("data", ())]


def test_the_notebook_runs_and_shows_one_board_for_each_race_and_the_models_summary(tmp_path, monkeypatch):
    lines = gzip.decompress((ROOT / "examples/adult.csv.gz").read_bytes()).splitlines(keepends=True)
    (tmp_path / "adult.csv.gz").write_bytes(gzip.compress(b"".join(lines[:300])))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(TUNE))

    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    race, summary, tuned = (
        next(cell for cell in notebook.cells if cell.source.endswith(end)) for end in ("folds=1)", "model", TUNE)
    )
    winner = keirin.load(tmp_path / "model").leaderboard[0]["name"]
    for cell, texts in (
        (race, [winner, "succeeded"]),
        (summary, [winner, "Test auc"]),
        (tuned, ["height", "succeeded"]),
    ):
        (shown,) = html(cell)
        assert all(text in shown for text in texts), shown
    assert "| trying 2" in "".join(output.get("text", "") for output in tuned.outputs)
