"""A later file need not have the training file's format."""

import numpy as np
import pandas as pd
import pytest

from keirin.data.cells.values import feature_cells, label_values
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError

LABELS = ["a", "b"] * 10
PERCENTS = np.arange(20) % 7 * 12.0


def saved(folder, name, **columns):
    rows, path = pd.DataFrame(columns), folder / name
    {".csv": rows.to_csv, ".xlsx": rows.to_excel, ".parquet": rows.to_parquet}[path.suffix](path, index=False)
    return path


def later(training, path, name):
    profile = describe(read_table(training))
    return feature_cells(read_table(path, like=profile), profile)[name]


def test_percentages_keep_the_training_files_scale(tmp_path):
    text = saved(tmp_path, "text.csv", share=[f"{p:g}%" for p in PERCENTS], label=LABELS)
    stored = saved(tmp_path, "stored.xlsx", share=PERCENTS / 100, label=LABELS)
    typed = saved(tmp_path, "typed.xlsx", share=PERCENTS, label=LABELS)
    for path in (text, stored, typed):
        assert later(text, path, "share") == pytest.approx(PERCENTS)
    for path in (text, stored):
        assert later(stored, path, "share") == pytest.approx(PERCENTS / 100)


def test_booleans_stand_for_the_ones_and_zeros_of_training(tmp_path):
    training = saved(tmp_path, "train.csv", flag=[0, 1, 1, 0] * 5, label=LABELS)
    found = later(training, saved(tmp_path, "new.parquet", flag=[True, None, False]), "flag")
    np.testing.assert_array_equal(found, [1, np.nan, 0])


def test_one_sparse_libsvm_row_fills_the_columns_of_a_csv_made_from_such_rows(tmp_path):
    training = saved(tmp_path, "train.csv", feature_1=PERCENTS, feature_2=PERCENTS, feature_3=PERCENTS, label=LABELS)
    (tmp_path / "row").write_text("1 1:5 3:7\n")
    assert [later(training, tmp_path / "row", f"feature_{i}").item() for i in (1, 2, 3)] == [5, 0, 7]


def test_a_label_whose_square_would_overflow_is_refused_with_its_row(tmp_path):
    table = read_table(saved(tmp_path, "huge.csv", size=PERCENTS, label=[*np.arange(19) / 3, 1e200]))
    with pytest.raises(InputError, match=r'row 21, column "label": .* is too large'):
        label_values(table, describe(table))
