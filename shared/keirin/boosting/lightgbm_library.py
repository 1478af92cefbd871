"""LightGBM, and the settings with which it gives the same bits every time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.runtime import openmp
from keirin.runtime.imports import needing_openmp

with needing_openmp():
    import lightgbm as lightgbm
openmp.limit_torch()


def common_settings(threads: int) -> dict[str, Any]:
    # Left to itself, LightGBM would time two ways of summing and take the faster, which changes the last digits.
    same_bits = {"deterministic": True, "force_col_wise": True, "data_random_seed": 0}
    return same_bits | {"num_threads": openmp.lightgbm_threads(threads), "verbosity": -1, "metric": "none"}


def training_predictions(booster: "lightgbm.Booster") -> NDArray[np.float64]:
    """A booster keeps them as it grows, but shows them only to a metric. Predicting again would add half the time."""
    shown: list[NDArray[np.float64]] = []

    def note(predicted: NDArray[np.float64], _: object) -> tuple[str, float, bool]:
        shown.append(predicted.reshape(len(predicted), -1))
        return "", 0.0, False

    booster.eval_train(note)
    return shown[0]
