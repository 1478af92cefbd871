"""XGBoost as a family of Keirin. An epoch is a fixed number of boosting rounds.

Each epoch is a booster of its own, which starts from the rows' margins so far. It thus costs the same however many
came before, and grows the same trees whether or not training stopped in between.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from marshmallow import Schema, fields, validate
from numpy.typing import NDArray

from keirin.plugins import Definition, Fold, ModelContext, TableShape, Target, TrainingContext

Array = NDArray[Any]
Arrays = dict[str, Array]

OBJECTIVES = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}
SHARE = validate.Range(0, 1, min_inclusive=False)


class XGBoost:
    """The API and the scheduler load this class too, so `xgboost` is imported only where it is used."""

    class schema(Schema):
        rounds_per_epoch = fields.Integer(load_default=20, validate=validate.Range(1, 10_000))
        learning_rate = fields.Float(load_default=0.1, validate=SHARE)
        max_depth = fields.Integer(load_default=6, validate=validate.Range(1, 30))
        min_child_weight = fields.Float(load_default=1.0, validate=validate.Range(min=0))
        subsample = fields.Float(load_default=1.0, validate=SHARE)
        colsample_bytree = fields.Float(load_default=1.0, validate=SHARE)
        reg_lambda = fields.Float(load_default=1.0, validate=validate.Range(min=0))

    space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"float": [0.03, 0.3], "log": True},
        "max_depth": {"integer": [2, 10]},
        "subsample": {"float": [0.6, 1]},
        "colsample_bytree": {"float": [0.3, 1]},
    }

    def learner(self, definition: Definition, fold: Fold, context: TrainingContext) -> "XGBoostLearner":
        return XGBoostLearner(definition.params, fold, context)

    def open(self, params: Mapping[str, Any], weights: Arrays, context: ModelContext) -> Callable[[Arrays], Array]:
        import xgboost

        stored = [weights[f"epoch{epoch}"] for epoch in range(1, len(weights) + 1)]
        boosters = [xgboost.Booster({"nthread": 1}, model_file=bytearray(raw)) for raw in stored]

        def predict(inputs: Arrays) -> Array:
            columns = matrix(inputs, context.shape)
            margins = no_margins(len(columns), context.target)
            for booster in boosters:
                margins = boosted(margins, booster, columns)
            return as_outputs(margins, context.target)

        return predict


class XGBoostLearner:
    def __init__(self, params: Mapping[str, Any], fold: Fold, context: TrainingContext) -> None:
        import xgboost

        self.params, self.fold, self.context = params, fold, context
        if not fold.cache:  # which outlives this learner, so that a worker converts each fold once
            fold.cache.update(
                train=matrix(fold.train.inputs, fold.shape), validation=matrix(fold.validation.inputs, fold.shape)
            )
        self.margins = {part: no_margins(len(columns), fold.target) for part, columns in fold.cache.items()}
        self.boosters: Arrays = {}
        self.rows = xgboost.DMatrix(
            fold.cache["train"],
            fold.target.encode(fold.train.labels),
            weight=fold.train.weights,
            feature_types=["q"] * fold.shape.n_numeric + ["c"] * len(fold.shape.cardinalities),
            enable_categorical=True,
            nthread=context.threads,
        )

    def train_epoch(self, epoch: int) -> float:
        import xgboost

        target = self.fold.target
        settings = {
            **self.params,
            "objective": OBJECTIVES[target.task],
            "num_class": target.d_out if target.task == "multiclass" else 0,
            "base_score": 0.5,  # the margins stand in for it, and left out it would be estimated
            "seed": (self.context.seed + epoch) % 2**31,
            "nthread": self.context.threads,
        }
        n_rounds = settings.pop("rounds_per_epoch")
        self.rows.set_base_margin(self.margins["train"])
        booster = xgboost.Booster(settings, [self.rows])
        for number in range(n_rounds):
            self.context.on_step()
            booster.update(self.rows, number)
        self.boosters[f"epoch{epoch}"] = np.frombuffer(booster.save_raw(), np.uint8)
        self.margins = {part: boosted(self.margins[part], booster, self.fold.cache[part]) for part in self.margins}
        loss = float(booster.eval(self.rows).rpartition(":")[2])
        return loss**2 if target.is_regression else loss  # XGBoost reports the root of the mean squared error

    def validate(self) -> Array:
        return as_outputs(self.margins["validation"], self.fold.target)

    def weights(self) -> Arrays:
        return dict(self.boosters)

    def checkpoint(self) -> Arrays:
        return self.boosters | self.margins

    def restore(self, checkpoint: Arrays) -> None:
        self.margins = {part: checkpoint[part] for part in self.margins}
        self.boosters = {name: raw for name, raw in checkpoint.items() if name not in self.margins}


def matrix(inputs: Arrays, shape: TableShape) -> Array:
    """The numeric columns with their gaps put back, since trees can route those, and then the categories' codes."""
    columns = np.hstack([inputs["numeric"], inputs["categorical"].astype(np.float32)])
    for column, flag in shape.gap_flags:
        columns[inputs["categorical"][:, flag] == 1, column] = np.nan
    return columns


def no_margins(n_rows: int, target: Target) -> Array:
    """One for each row and class. Two classes share one, the logit of the second."""
    return np.zeros((n_rows, target.d_out if target.task == "multiclass" else 1), np.float32)


def boosted(margins: Array, booster: Any, columns: Array) -> Array:
    return booster.inplace_predict(columns, predict_type="margin", base_margin=margins).reshape(margins.shape)


def as_outputs(margins: Array, target: Target) -> Array:
    """Keirin takes a logit for each class, or the standardised quantity."""
    return np.hstack([np.zeros_like(margins), margins]) if target.task == "binary" else margins
