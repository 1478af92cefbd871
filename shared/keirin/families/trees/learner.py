"""The learner of boosted trees.

Each epoch is a new booster that starts from the rows' margins so far, which the checkpoint holds. So an epoch
costs the same however many came before, and gives the same trees whether or not a chunk ended in between.
LightGBM's own way to go on predicts all earlier trees again, and restarts its random state.
"""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.families.trees import forest
from keirin.families.trees.forest import lightgbm
from keirin.learning.context import ChunkContext
from keirin.learning.observed import N_SCORED, Observed
from keirin.learning.seeds import derive_seed
from keirin.losses.arrays import mean_loss
from keirin.plugins import Fold, TableShape
from keirin.plugins.definition import Definition
from keirin.plugins.learner import Arrays

_MOST_BINNINGS_KEPT = 3


class TreeLearner:
    def __init__(self, definition: Definition, fold: Fold, context: ChunkContext, *, objective: str) -> None:
        assert isinstance(fold.shape, TableShape)
        self.observed = Observed()
        self._definition, self._fold, self._shape, self._context = definition, fold, fold.shape, context
        self._objective = "binary" if fold.shape.d_out == 2 else objective
        self._threads = forest.safe_threads(context.threads)
        self._targets = fold.target.encode(fold.train.labels).reshape(-1)
        self._start, self._text = self._best_constant(), ""
        parts = {"train": fold.train, "validation": fold.validation}
        self._margins = {name: np.tile(self._start, (len(part.labels), 1)) for name, part in parts.items()}
        if "columns" not in fold.cache:
            fold.cache["columns"] = {name: forest.matrix(part.inputs, fold.shape) for name, part in parts.items()}

    def train_epoch(self, epoch: int) -> float:
        began, binned = time.monotonic(), self._binned()
        binned.set_init_score(self._margins["train"].ravel(order="F"))
        booster = lightgbm.Booster(self._settings(epoch), binned)
        ready = time.monotonic()
        for _ in range(self._definition.params["rounds_per_epoch"]):
            self._context.on_step()
            booster.update()
        self._text = forest.joined(self._text, booster)
        started = time.monotonic()
        added = forest.margins(booster, self._fold.cache["columns"]["validation"], self._threads)
        row_seconds = epoch * (time.monotonic() - started) / max(len(added), 1)
        self._margins["validation"] = (self._margins["validation"] + added).astype("f")
        self._margins["train"] = _train_margins(booster, self._shape.d_out)
        outputs = forest.as_outputs(self._margins["train"], self._shape)
        scored = slice(None, None, -(-len(outputs) // N_SCORED))
        self.observed = Observed(
            n_rows=len(outputs),
            seconds={"data": ready - began, "forward": time.monotonic() - started, "boosting": started - ready},
            train_score=self._context.train_score(scored, outputs[scored]),
            hidden_row_seconds=row_seconds,
        )
        return mean_loss(self._definition.training.loss, outputs, self._fold.train, self._fold.target)

    def validate(self) -> NDArray[np.float32]:
        return forest.as_outputs(self._margins["validation"], self._shape)

    def weights(self) -> Arrays:
        return forest.to_arrays(self._text, self._start)

    def checkpoint(self) -> Arrays:
        return self.weights() | self._margins

    def restore(self, checkpoint: Arrays) -> None:
        self._text = checkpoint["trees"].tobytes().decode()
        self._margins = {name: checkpoint[name] for name in self._margins}

    def _best_constant(self) -> NDArray[np.float32]:
        weights, d_out = self._fold.train.weights, self._shape.d_out
        if self._fold.target.is_regression:
            return np.array([np.average(self._targets, weights=weights)], np.float32)
        logits = np.log(np.bincount(self._targets, weights, d_out) + 0.5)
        return np.array(np.diff(logits) if d_out == 2 else logits - logits.mean(), np.float32)

    def _binned(self) -> lightgbm.Dataset:
        """Binning depends on the rows and these two settings alone, so definitions and jobs can share it."""
        kept = self._fold.cache
        key = (self._definition.params["max_bins"], self._definition.training.class_weights)
        if key not in kept:
            for stale in [other for other in kept if other != "columns"][: 1 - _MOST_BINNINGS_KEPT]:
                del kept[stale]
            columns = kept["columns"]["train"]
            kept[key] = lightgbm.Dataset(
                columns,
                self._targets,
                weight=self._fold.train.weights,
                categorical_feature=list(range(self._shape.n_numeric, columns.shape[1])),
                params=self._common_settings() | {"max_bin": key[0], "feature_pre_filter": False},
            ).construct()
        binned: lightgbm.Dataset = kept[key]
        return binned

    def _common_settings(self) -> dict[str, Any]:
        # Left to itself, LightGBM would time two ways of summing and take the faster, which changes the last digits.
        same_bits = {"deterministic": True, "force_col_wise": True, "data_random_seed": 0}
        return same_bits | {"num_threads": self._threads, "verbosity": -1}

    def _settings(self, epoch: int) -> dict[str, Any]:
        params, d_out = self._definition.params, self._shape.d_out
        return self._common_settings() | {
            "objective": self._objective,
            "num_class": d_out if d_out > 2 else 1,
            "metric": "none",
            "alpha": 1.0,  # where huber turns linear, as for nets
            "boost_from_average": False,
            "seed": derive_seed(self._context.seed, "epoch", epoch) % 2**31,
            "learning_rate": params["learning_rate"],
            "num_leaves": params["leaves"],
            "max_depth": params["max_depth"] or -1,
            "min_data_in_leaf": params["min_rows_per_leaf"],
            # LightGBM's own 100 would keep a small table's categories from ever being split.
            "min_data_per_group": min(max(params["min_rows_per_leaf"], len(self._targets) // 100), 100),
            "bagging_fraction": params["row_share"],
            "bagging_freq": int(params["row_share"] * len(self._targets) >= 1),
            "feature_fraction": params["column_share"],
            "lambda_l2": params["l2"],
            "extra_trees": params["extra_trees"],
            "max_delta_step": 0 if d_out < 3 else 5,  # a rare class's leaf may otherwise leap without bound
        }


def _train_margins(booster: lightgbm.Booster, d_out: int) -> NDArray[np.float32]:
    """A booster keeps them as it grows, and predicting them again would add half to an epoch.

    It shows them only to a metric, and as probabilities. Many classes' come back shifted, which softmax ignores.
    """
    shown = []

    def note(predicted: NDArray[np.float64], _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(predicted.reshape(len(predicted), -1))
        return "", 0.0, False

    booster.eval_train(note)
    (margins,), limits = shown, np.finfo(np.float64)
    if d_out == 2:
        chances = margins.clip(limits.eps, 1 - limits.eps)
        margins = np.log(chances / (1 - chances))
    elif d_out > 2:
        margins = np.log(np.maximum(margins, limits.tiny))
    return margins.astype(np.float32, order="C")
