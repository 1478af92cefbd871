import json

import numpy as np
import pandas as pd
import pytest

from keirin.data.cells.values import feature_cells, label_values
from keirin.data.options import DatasetOptions
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError


@pytest.mark.parametrize(
    ("name", "label", "rows", "task", "ignored"),
    [
        ("adult", "income", 48_842, "binary", []),
        ("letter", "lettr", 20_000, "multiclass", []),
        ("bank", "y", 41_188, "binary", []),
        ("churn", "Churn", 7_043, "binary", ["customerID"]),
        ("phoneme", None, 5_404, "binary", []),
        ("mammography", None, 11_183, "binary", []),
        ("german-credit", None, 1_000, "binary", []),
        ("titanic", "Survived", 891, "binary", ["PassengerId"]),
        ("california", "median_house_value", 20_640, "regression", []),
        ("bikeshare", "count", 10_886, "regression", []),
    ],
)
def test_public_tables_are_understood_and_their_numbers_match_pandas(public_data, name, label, rows, task, ignored):
    path = public_data / "tables" / f"{name}.csv"
    table = read_table(path)
    profile = describe(table, DatasetOptions(label=label))
    assert (profile.rows, profile.task, profile.unlabelled) == (rows, task, 0)
    assert [column.name for column in profile.columns if column.role == "ignored"] == ignored
    assert not np.isnan(label_values(table, profile)).any()

    separator, header = profile.format["separator"], 0 if label else None
    frame = pd.read_csv(path, sep=separator, header=header, names=table.names, na_values=" ")
    cells = feature_cells(table, profile)
    numeric = [column.name for column in profile.features if column.kind == "numeric"]
    assert numeric == [column for column in frame.select_dtypes("number") if column in cells]
    frame = frame.replace({"pdays": {999: np.nan}})  # bank's fill value, for a client who was never called
    for column in numeric:
        np.testing.assert_allclose(cells[column], frame[column])


def test_stray_quotes_cost_the_sms_collection_no_rows(public_data):
    table = read_table(public_data / "text" / "sms-spam.tsv")
    assert len(table) == 5_574
    assert set(table.text("column_1")) == {"ham", "spam"}


def test_valid_conformance_files_give_their_expected_cells(public_data):
    def plain(cell):
        return cell.strip().replace("\r\n", "\n")  # one expected file has line ends that its CSV lacks

    n_checked = 0
    for path in sorted(public_data.glob("csv-tests/*/*.json")):
        rows = json.loads(path.read_text(encoding="utf-8"))
        if rows and isinstance(rows[0], dict):
            rows = [list(rows[0]), *(list(row.values()) for row in rows)]
        if not any(any(row) for row in rows[1:]):
            with pytest.raises(InputError, match=r"is empty|no rows"):
                read_table(path.with_suffix(".csv"))
            continue
        table = read_table(path.with_suffix(".csv"))
        found = [table.names, *zip(*map(table.text, table.names), strict=True)]
        assert [list(map(plain, row)) for row in found] == [list(map(plain, row)) for row in rows], path.name
        n_checked += 1
    assert n_checked > 20


def test_the_diabetes_files_give_the_same_fields_and_lose_no_id(public_data):
    table = read_table(public_data / "tables" / "diabetes130-valid.libsvm")
    profile = describe(table)
    assert (profile.rows, profile.label, profile.task, profile.format["fields"]) == (10_177, "label", "binary", 43)
    assert {column.kind for column in profile.features} == {"categorical"}
    path = public_data / "tables" / "diabetes130-test.libsvm"
    test = read_table(path, like=profile)
    assert (test.names, test.warnings) == (table.names, ())
    assert test.text("field_8") == [line.split()[8].split(":")[0] for line in path.read_text().splitlines()]
