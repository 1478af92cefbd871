"""The models that are timed, their trees as the peers take them, and the rows that are sent."""

import csv
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.prediction import ADULT, LABEL, adult_lines
from benchmarks.speed.environments import ROOT, keirin_variables
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.transform import encode_parts
from keirin.data.reading import table_from_records
from keirin.model.bundle import Bundle
from keirin.model.predictor import Predictor

FIRST_RELEASE = "cb02f3f"
TREES = {"definitions": [{"name": "trees", "family": "trees"}]}


def prepare(folder: Path) -> None:
    """`trees` has the family's defaults, `winner` is that of `make demo`, and the first release trains `first`."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (release := folder / FIRST_RELEASE).exists():
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", release]
        subprocess.run([*install, f"git+{ROOT.as_uri()}@{FIRST_RELEASE}"], check=True)
    (spec := folder / "trees.json").write_text(json.dumps(TREES))
    for name, flags in {"trees": ["--spec", spec], "winner": [], "first": ["--spec", spec]}.items():
        if not (folder / name).exists():
            fit = [sys.executable, "-m", "keirin_cli", "fit", ADULT, "--label", LABEL, "--out", folder / name, *flags]
            subprocess.run(fit, check=True, env=variables(folder, of_first_release=name == "first"), stdout=sys.stderr)


def variables(folder: Path, *, of_first_release: bool = False) -> dict[str, str]:
    if of_first_release:
        return keirin_variables(folder / "first-home") | {"PYTHONPATH": str(folder / FIRST_RELEASE)}
    return keirin_variables(folder / "home")


def raw_rows(n_rows: int | None = None) -> list[dict[str, Any]]:
    """As a program would send them: with numbers as numbers, and without the label."""
    rows = islice(csv.DictReader(adult_lines()), n_rows)
    return [{key: int(cell) if cell.isdigit() else cell for key, cell in row.items() if key != LABEL} for row in rows]


def trees_and_matrix(model: Path, rows: list[dict[str, Any]]) -> tuple[Any, np.ndarray]:
    """The model's own LightGBM booster, and the rows as it takes them, generated features included."""
    predictor = Predictor(bundle := Bundle.read(model))
    ((_, (run,)),) = predictor._members
    cells = feature_cells(table_from_records(rows, like=predictor.profile), predictor.profile)
    (inputs,) = encode_parts([(encoder, None) for encoder in bundle.encoders()], cells)
    return run.outputs._booster, run.outputs._features.matrix(inputs)
