"""Trees as LightGBM's text. Training and prediction share this."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Features, Matrix
from keirin.boosting.lightgbm_library import lightgbm
from keirin.boosting.link import Link
from keirin.families.trees.quick_scorer import QuickScorer
from keirin.families.trees.single_row import SingleRowPredictor
from keirin.families.trees.text import read_trees
from keirin.plugins import TableShape
from keirin.plugins.learner import Arrays, Inputs
from keirin.runtime.openmp import lightgbm_threads

_MANY_ROWS = 8192  # that LightGBM takes about as long over as a QuickScorer takes to be built
_END = "end of trees\n"
_UNUSED_LINES = re.compile(r"\n(?:split_gain|leaf_weight|internal_value|internal_weight|tree_sizes)=.*")


def joined(earlier: str, booster: "lightgbm.Booster") -> str:
    """One model of the earlier trees and then the booster's, without the statistics that are never read."""
    text = _UNUSED_LINES.sub("", booster.model_to_string().partition(_END)[0])
    # Without `tree_sizes`, they are read on one thread and in the order in which they stand.
    return earlier + _without_header(text) if earlier else text


def margins(booster: "lightgbm.Booster", columns: Matrix, threads: int = 1) -> NDArray[np.float64]:
    """The sum of the trees: (n_rows, 1), or (n_rows, n_classes) for three or more."""
    summed = booster.predict(columns, raw_score=True, num_threads=lightgbm_threads(threads))
    return np.asarray(summed).reshape(len(columns), booster.num_model_per_iteration())


def to_arrays(text: str) -> Arrays:
    return {"trees": np.frombuffer(text.encode(), np.uint8)}


def text_of(arrays: Arrays) -> str:
    return arrays["trees"].tobytes().decode()


def repeated(weights: Arrays, n_times: int) -> Arrays:
    text = text_of(weights)
    return weights | to_arrays(text + _without_header(text) * (n_times - 1))


def _without_header(text: str) -> str:
    return "".join(text.partition("\nTree=")[1:])[1:]


class Forest:
    def __init__(self, arrays: Arrays, shape: TableShape, link: Link) -> None:
        self._features, self._link, self._start = Features.from_arrays(arrays, shape), link, arrays["start"]
        self._booster = lightgbm.Booster(model_str=(text := text_of(arrays)) + _END)
        self._arrays, self._single_row = arrays, SingleRowPredictor(self._booster)
        # LightGBM needs each node's rows, which the first release left out, and has no method for linear leaves.
        self.has_shapley_values = text.count("\nleaf_count=") == text.count("\nTree=") and "is_linear=1" not in text

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        columns = self._features.matrix(inputs)
        if self._single_row.takes(columns):
            summed = self._single_row.margins(columns)
        elif len(columns) >= _MANY_ROWS and self._quick_scorer:
            summed = self._quick_scorer.margins(columns)
        else:
            summed = margins(self._booster, columns) if len(columns) else np.zeros((0, len(self._start)))
        return self._link.outputs(self._start + summed)

    def shapley_values(self, inputs: Inputs) -> NDArray[np.float64]:
        """By TreeSHAP (Lundberg et al., 2020)."""
        columns = self._features.matrix(inputs)
        flat = self._booster.predict(columns, pred_contrib=True, num_threads=1)
        values = np.reshape(flat, (len(columns), len(self._start), -1)).transpose(0, 2, 1)  # the base comes last
        summed = self._start + values.sum(axis=1)
        return self._link.shares_of_outputs(self._features.for_own_columns(values[:, :-1]), summed)

    @cached_property
    def _quick_scorer(self) -> QuickScorer | None:
        text = text_of(self._arrays)
        return None if "is_linear=1" in text else QuickScorer.of(read_trees(text), len(self._start))
