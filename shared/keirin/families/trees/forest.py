"""Trees as LightGBM's text, and the matrix that they split. Training and prediction share this."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.plugins import TableShape
from keirin.plugins.learner import Arrays
from keirin.runtime.imports import needing_openmp

with needing_openmp():
    import lightgbm as lightgbm

_END = "end of trees\n"
_UNUSED_LINES = re.compile(r"^(?:split_gain|leaf_weight|leaf_count|internal_\w+|tree_sizes)=.*\n", re.MULTILINE)
_TREE_NUMBER = re.compile(r"^Tree=\d+$", re.MULTILINE)


def safe_threads(wanted: int) -> int:
    """On macOS, torch and LightGBM each load an OpenMP of their own, and the second to start threads crashes."""
    return 1 if sys.platform == "darwin" else wanted


def matrix(inputs: Mapping[str, NDArray[Any]], shape: TableShape) -> NDArray[np.float32]:
    """The numeric columns with their gaps put back, since trees can route those, and then the codes."""
    codes = inputs["categorical"][:, : len(shape.cardinalities) - len(shape.gap_flags)]
    columns = np.concatenate([inputs["numeric"], codes], axis=1, dtype=np.float32, casting="unsafe")
    for column, flag in shape.gap_flags:
        columns[inputs["categorical"][:, flag] == 1, column] = np.nan
    return columns


def joined(earlier: str, booster: "lightgbm.Booster") -> str:
    """One model of the earlier trees and then the booster's, without the statistics that prediction never reads."""
    text = _UNUSED_LINES.sub("", booster.model_to_string().partition(_END)[0])
    # Without `tree_sizes`, they are read on one thread and in the order in which they stand.
    return earlier + text[text.index("\nTree=") + 1 :] if earlier and _TREE_NUMBER.search(text) else earlier or text


def margins(booster: "lightgbm.Booster", columns: NDArray[np.float32], threads: int = 1) -> NDArray[np.float64]:
    """The sum of the trees: (n_rows, 1), or (n_rows, n_classes) for three or more."""
    summed = booster.predict(columns, raw_score=True, num_threads=safe_threads(threads))
    return np.asarray(summed).reshape(len(columns), booster.num_model_per_iteration())


def as_outputs(summed: NDArray[np.floating[Any]], shape: TableShape) -> NDArray[np.float32]:
    """As a net gives them. Two classes have one margin, the logit of the second."""
    return (np.pad(summed, ((0, 0), (1, 0))) if shape.d_out == 2 else summed).astype(np.float32)


def to_arrays(text: str, start: NDArray[np.float32]) -> Arrays:
    return {"trees": np.frombuffer(text.encode(), np.uint8), "start": start}


def repeated(weights: Arrays, n_times: int) -> Arrays:
    text = weights["trees"].tobytes().decode()
    return to_arrays(text + text[text.find("\nTree=") + 1 :] * (n_times - 1), weights["start"])


class Forest:
    def __init__(self, arrays: Arrays, shape: TableShape) -> None:
        self._shape, self._start = shape, arrays["start"]
        self._booster = lightgbm.Booster(model_str=arrays["trees"].tobytes().decode() + _END)

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        columns = matrix(inputs, self._shape)
        summed = margins(self._booster, columns) if len(columns) else np.zeros((0, len(self._start)))
        return as_outputs(self._start + summed, self._shape)
