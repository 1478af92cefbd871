"""Grows trees with LightGBM."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from keirin.boosting.features import Matrix, n_own_columns
from keirin.boosting.learner import BoostingLearner, Margins
from keirin.boosting.lightgbm_library import common_settings, lightgbm, training_predictions
from keirin.families.trees import forest
from keirin.plugins.learner import Arrays
from keirin.targets import sigmoid

_OBJECTIVES = {
    "mse": "l2",
    "mae": "l1",
    "huber": "huber",
    "cross_entropy": "multiclass",
    "binary_cross_entropy": "none",
}


class TreeLearner(BoostingLearner[lightgbm.Dataset]):
    _text = ""
    _binning_params = ("max_bins", "linear_leaves")

    def restore(self, checkpoint: Arrays) -> None:
        super().restore(checkpoint)
        self._text = forest.text_of(checkpoint)

    def _grown(self) -> Arrays:
        return forest.to_arrays(self._text)

    def _bin(self, columns: Matrix) -> lightgbm.Dataset:
        binning = {
            "max_bin": self._params["max_bins"],
            "feature_pre_filter": False,
            "linear_tree": self._params["linear_leaves"],
        }
        return lightgbm.Dataset(
            columns,
            self._link.labels(self._fold.train),
            weight=self._fold.train.weights,
            categorical_feature=list(range(self._shape.n_numeric, n_own_columns(self._shape))),
            params=common_settings(self._context.threads) | binning,
        ).construct()

    def _grow(self, epoch: int) -> tuple[Margins, Callable[[Matrix], Margins]]:
        binned = self._rows.train
        binned.set_init_score(self._margins["train"].ravel(order="F"))
        booster = lightgbm.Booster(self._settings(epoch), binned)
        for _ in range(self._params["rounds_per_epoch"]):
            self._context.on_step()
            booster.update(fobj=self._of_each_label if self._fold.target.is_multilabel else None)
        self._text = forest.joined(self._text, booster)
        return self._train_margins(booster), partial(forest.margins, booster, threads=self._context.threads)

    def _settings(self, epoch: int) -> dict[str, Any]:
        params, d_out, n_rows = self._params, self._shape.d_out, len(self._fold.train.labels)
        objective = {"objective": "binary" if self._fold.target.task == "binary" else _OBJECTIVES[self._training.loss]}
        if self._link.is_log:
            objective = {"objective": "tweedie", "tweedie_variance_power": params["tweedie_power"]}
        return {
            **common_settings(self._context.threads),
            **objective,
            "num_class": self._link.n_margins,
            "alpha": 1.0,  # where huber turns linear, as for nets
            "boost_from_average": False,
            "seed": self._seed(epoch),
            "learning_rate": params["learning_rate"],
            "num_leaves": params["leaves"],
            "max_depth": params["max_depth"] or -1,
            "min_data_in_leaf": params["min_rows_per_leaf"],
            # LightGBM's own 100 would keep a small table's categories from ever being split.
            "min_data_per_group": min(max(params["min_rows_per_leaf"], n_rows // 100), 100),
            "bagging_fraction": params["row_share"],
            "bagging_freq": int(params["row_share"] * n_rows >= 1),
            "feature_fraction": params["column_share"],
            "lambda_l2": params["l2"],
            "feature_fraction_bynode": params["split_column_share"],
            "linear_lambda": params["l2"] + 1,
            "extra_trees": params["extra_trees"],
            **({"monotone_constraints": self._directions} if self._context.directions else {}),
            # The leaf of a rare class, or of any class under little penalty, may otherwise leap without bound.
            "max_delta_step": 5 if d_out > 2 or (d_out == 2 and params["l2"] < 1) else 0,
        }

    def _of_each_label(self, margins: Margins, _: object) -> tuple[Margins, Margins]:
        """The gradient and the curvature. LightGBM has no objective for several labels."""
        chances, part = sigmoid(margins), self._fold.train
        weights = 1 if part.weights is None else part.weights[:, None]
        return (chances - part.labels) * weights, chances * (1 - chances) * weights

    def _train_margins(self, booster: lightgbm.Booster) -> Margins:
        """Many classes' come back shifted, which softmax ignores."""
        predicted, limits = training_predictions(booster), np.finfo(np.float64)
        if self._fold.target.is_multilabel:
            return predicted.copy()
        if self._shape.d_out == 2:
            chances = predicted.clip(limits.eps, 1 - limits.eps)
            odds: Margins = chances / (1 - chances)
            return np.log(odds)
        return np.log(np.maximum(predicted, limits.tiny)) if self._shape.d_out > 2 or self._link.is_log else predicted
