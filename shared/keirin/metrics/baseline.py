"""The trivial model that a winner is shown beside: the training rows' class shares, or their mean."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def baseline_of(labels: NDArray[np.float64], *, n_classes: int) -> dict[str, Any]:
    if not n_classes:
        return {"prediction": float(labels.mean())}
    return {"prediction": (np.bincount(labels.astype(np.int64), minlength=n_classes) / len(labels)).tolist()}


def baseline_predictions(baseline: Mapping[str, Any], n_rows: int) -> NDArray[np.float64]:
    return np.repeat(np.array([baseline["prediction"]], np.float64), n_rows, axis=0)
