"""Predictions keep the sign that all training labels have."""

import numpy as np
import pandas as pd
import pytest

from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table


def prepared(folder, labels):
    pd.DataFrame({"x": np.arange(len(labels)) % 7, "label": labels}).to_csv(folder / "rows.csv", index=False)
    table = read_table(folder / "rows.csv")
    return prepare(table, describe(table))


@pytest.mark.parametrize(("factor", "shift", "signs"), [(1, 0, [0, 1]), (-1, 0, [-1, 0]), (1, -1, [-1, 1])])
def test_a_prediction_stops_at_zero_and_the_skew_is_known_if_the_labels_have_one_sign(tmp_path, factor, shift, signs):
    dataset = prepared(tmp_path, factor * np.random.RandomState(0).exponential(size=2000).round(1) + shift)
    target = dataset.encoded.folds[0].encoder.scaled(dataset.profile.target)
    assert np.sign(target.predictions(np.array([[-9.0], [9.0]]))).tolist() == signs
    assert not np.isfinite(target.predictions(np.array([[-np.inf], [np.inf], [np.nan]]))).any()
    assert dataset.parts.label_skew == pytest.approx(0 if shift else 2, abs=0.4)
