"""LightGBM, and the settings with which it gives the same bits every time."""

import sys
from typing import Any

from keirin.runtime.imports import needing_openmp

with needing_openmp():
    import lightgbm as lightgbm


def safe_threads(wanted: int) -> int:
    """On macOS, torch and LightGBM each load an OpenMP of their own, and the second to start threads crashes."""
    return 1 if sys.platform == "darwin" else wanted


def common_settings(threads: int) -> dict[str, Any]:
    # Left to itself, LightGBM would time two ways of summing and take the faster, which changes the last digits.
    same_bits = {"deterministic": True, "force_col_wise": True, "data_random_seed": 0}
    return same_bits | {"num_threads": safe_threads(threads), "verbosity": -1, "metric": "none"}
