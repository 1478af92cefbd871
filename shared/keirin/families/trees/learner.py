"""The learner of boosted trees.

Each epoch is a new booster that starts from the rows' margins so far, which the checkpoint holds. So an epoch
costs the same however many came before, and gives the same trees whether or not a chunk ended in between.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoded import Part
from keirin.families.trees import OBJECTIVES, forest
from keirin.families.trees.forest import lightgbm
from keirin.learning.observed import N_SCORED, Observed, score_of_rows
from keirin.learning.seeds import derive_seed
from keirin.nets.training.resident import ResidentFold, row_weights
from keirin.spec.records import Definition

_MOST_BINNINGS_KEPT = 3


class TreeLearner:
    ran_out_of_memory = False
    n_bytes = 0
    hidden_row_seconds = 0.0

    def __init__(
        self,
        definition: Definition,
        data: ResidentFold,
        *,
        seed: int,
        threads: int = 1,
        metric: str | None = None,
        positive: int | None = None,
    ) -> None:
        self.observed, self._metric, self._positive = Observed(), metric, positive
        self._definition, self._data = definition, data
        self._seed, self._threads = derive_seed(seed, definition.name), forest.safe_threads(threads)
        self._weights = row_weights(data.train, definition.training.class_weights)
        self._targets: NDArray[Any] = data.encoder.targets(data.train.labels).reshape(-1)
        self._start = self._best_constant()
        parts = {"train": data.train, "validation": data.validation}
        self._margins = {name: np.tile(self._start, (len(part.labels), 1)) for name, part in parts.items()}
        if "columns" not in data.for_trees:
            data.for_trees["columns"] = {name: forest.matrix(part.inputs, data.shape) for name, part in parts.items()}
        self._text, self._epoch = "", 0

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        self._epoch += 1
        began, binned = time.monotonic(), self._binned()
        binned.set_init_score(self._margins["train"].ravel(order="F"))
        booster = lightgbm.Booster(self._settings(), binned)
        ready = time.monotonic()
        for _ in range(self._definition.params["rounds_per_epoch"]):
            on_step()
            booster.update()
        self._text = forest.joined(self._text, booster)
        started = time.monotonic()
        added = forest.margins(booster, self._data.for_trees["columns"]["validation"], self._threads)
        self.hidden_row_seconds = self._epoch * (time.monotonic() - started) / max(len(added), 1)
        self._margins["validation"] = (self._margins["validation"] + added).astype("f")
        self._margins["train"] = _train_margins(booster, self._data.encoder.n_classes)
        seconds = {"data": ready - began, "forward": time.monotonic() - started, "boosting": started - ready}
        self.observed = Observed(n_rows=len(self._targets), seconds=seconds, train_score=self._train_score())
        return self._mean_loss("train", self._data.train)

    @property
    def validation_loss(self) -> float:
        return self._mean_loss("validation", self._data.validation)

    def predict_validation(self, on_step: Callable[[], None] = lambda: None) -> NDArray[np.float64]:
        return self._data.encoder.predictions(forest.as_outputs(self._margins["validation"], self._data.shape))

    def weights(self) -> bytes:
        return tensorfile.dumps("weights", forest.to_arrays(self._text, self._start))

    def checkpoint(self) -> bytes:
        arrays = forest.to_arrays(self._text, self._start) | self._margins
        return tensorfile.dumps("checkpoint", arrays, epoch=self._epoch)

    def restore(self, checkpoint: bytes) -> None:
        arrays, header = tensorfile.loads("checkpoint", checkpoint)
        self._text, self._epoch = arrays["trees"].tobytes().decode(), header["epoch"]
        self._margins = {name: arrays[name] for name in self._margins}

    def _best_constant(self) -> NDArray[np.float32]:
        n_classes = self._data.encoder.n_classes
        if not n_classes:
            return np.array([np.average(self._targets, weights=self._weights)], np.float32)
        logits = np.log(np.bincount(self._targets, self._weights, n_classes) + 0.5)
        return np.array(np.diff(logits) if n_classes == 2 else logits - logits.mean(), np.float32)

    def _binned(self) -> lightgbm.Dataset:
        """Binning depends on the rows and these two settings alone, so definitions and jobs can share it."""
        kept, shape = self._data.for_trees, self._data.shape
        key = (self._definition.params["max_bins"], self._definition.training.class_weights)
        if key not in kept:
            for stale in [other for other in kept if other != "columns"][: 1 - _MOST_BINNINGS_KEPT]:
                del kept[stale]
            columns = kept["columns"]["train"]
            kept[key] = lightgbm.Dataset(
                columns,
                self._targets,
                weight=self._weights,
                categorical_feature=list(range(shape.n_numeric, columns.shape[1])),
                params=self._common_settings() | {"max_bin": key[0], "feature_pre_filter": False},
            ).construct()
        binned: lightgbm.Dataset = kept[key]
        return binned

    def _common_settings(self) -> dict[str, Any]:
        # Left to itself, LightGBM would time two ways of summing and take the faster, which changes the last digits.
        same_bits = {"deterministic": True, "force_col_wise": True, "data_random_seed": 0}
        return same_bits | {"num_threads": self._threads, "verbosity": -1}

    def _settings(self) -> dict[str, Any]:
        params, n_classes = self._definition.params, self._data.encoder.n_classes
        return self._common_settings() | {
            "objective": "binary" if n_classes == 2 else OBJECTIVES[self._definition.training.loss or ""],
            "num_class": n_classes if n_classes > 2 else 1,
            "metric": "none",
            "alpha": 1.0,  # where huber turns linear, as for nets
            "boost_from_average": False,
            "seed": derive_seed(self._seed, "epoch", self._epoch) % 2**31,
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
            "max_delta_step": 0 if n_classes < 3 else 5,  # a rare class's leaf may otherwise leap without bound
        }

    def _train_score(self) -> float | None:
        rows = slice(None, None, -(-len(self._targets) // N_SCORED))
        predicted = self._data.encoder.predictions(forest.as_outputs(self._margins["train"][rows], self._data.shape))
        return score_of_rows(self._data.train, rows, predicted, self._metric, self._positive) if self._metric else None

    def _mean_loss(self, name: str, part: Part) -> float:
        outputs = forest.as_outputs(self._margins[name], self._data.shape)
        targets, training = self._data.encoder.targets(part.labels).reshape(-1), self._definition.training
        if self._data.encoder.n_classes:
            of_truth = self._data.encoder.predictions(outputs)[np.arange(len(outputs)), targets.astype(np.int64)]
            losses = -np.log(np.maximum(of_truth, np.finfo(np.float64).tiny))
        else:
            errors = np.abs(outputs[:, 0] - targets)
            huber = np.where(errors < 1, errors**2 / 2, errors - 0.5)
            losses = {"mae": errors, "huber": huber}.get(training.loss or "", errors**2)
        weights = row_weights(part, training.class_weights)
        return float(np.average(losses, weights=weights)) if weights is None or weights.any() else float("nan")


def _train_margins(booster: lightgbm.Booster, n_classes: int) -> NDArray[np.float32]:
    """A booster keeps them as it grows, and predicting them again would add half to an epoch.

    It shows them only to a metric, and as probabilities. Many classes' come back shifted, which softmax ignores.
    """
    shown = []

    def note(predicted: NDArray[np.float64], _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(predicted.reshape(len(predicted), -1))
        return "", 0.0, False

    booster.eval_train(note)
    (margins,), limits = shown, np.finfo(np.float64)
    if n_classes == 2:
        chances = margins.clip(limits.eps, 1 - limits.eps)
        margins = np.log(chances / (1 - chances))
    elif n_classes:
        margins = np.log(np.maximum(margins, limits.tiny))
    return margins.astype(np.float32, order="C")
