"""Reads an earlier job's report for a later one: its ranked definitions, best first."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keirin.data.charsets import as_text
from keirin.errors import InputError
from keirin.model.bundle import refuse_folder_of_models

Rows = Sequence[Mapping[str, Any]]

KEYS = ("name", "family", "params", "training")


def read_report(path: Path) -> Rows:
    """A report.csv, or the one in a model's folder. A spreadsheet may have saved it again."""
    given, path = path, path / "report.csv" if path.is_dir() else path
    try:
        if not path.exists():
            refuse_folder_of_models(given)
        text = as_text(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read the report: {error.strerror}.") from None
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    lines = csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter, restval="", skipinitialspace=True)
    try:
        lines.fieldnames = [name.strip().lower() for name in lines.fieldnames or ()]
        missing = [key for key in ("rank", *KEYS) if key not in lines.fieldnames]
        rows = () if missing else (row for row in lines if row["rank"].strip())
        ranked = sorted(((float(row["rank"]), _row(row)) for row in rows), key=lambda pair: pair[0])
    except (ValueError, csv.Error):
        raise InputError(f"{path}, line {lines.line_num}: not a row of a job's report.csv.") from None
    if missing:
        raise InputError(f"{path}: line 1 must be the header of a job's report.csv, and has no column {missing[0]}.")
    if not ranked:
        raise InputError(f"{path}: no definition in this report has a rank.")
    return [row for _, row in ranked]


def _row(cells: Mapping[str, str]) -> dict[str, Any]:
    name = cells["name"]
    is_escaped = name.startswith("'") and name[1:].lstrip().startswith(("=", "+", "-", "@"))
    return {"name": name[is_escaped:], "family": cells["family"], **{key: json.loads(cells[key]) for key in KEYS[2:]}}
