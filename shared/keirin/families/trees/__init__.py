"""Gradient-boosted trees, from LightGBM. An epoch is a fixed number of boosting rounds."""

from collections.abc import Mapping
from typing import Any, ClassVar

from marshmallow import fields

from keirin.checks import StrictSchema, number, whole

NAME = "trees"
TRAINING_KEYS = ("loss", "epochs", "patience", "class_weights")  # the others are about nets
OBJECTIVES = {"mse": "l2", "mae": "l1", "huber": "huber", "cross_entropy": "multiclass"}


class TreesSchema(StrictSchema):
    rounds_per_epoch = whole(1, 10_000, load_default=20)
    learning_rate = number(above=0, most=1, load_default=0.1)
    leaves = whole(2, 2**17, load_default=31)
    max_depth = whole(1, 1000, load_default=None, allow_none=True)
    min_rows_per_leaf = whole(load_default=20)
    row_share = number(above=0, most=1, load_default=1.0)
    column_share = number(above=0, most=1, load_default=1.0)
    l2 = number(least=0, load_default=0.0)
    max_bins = whole(2, 65_535, load_default=255)
    extra_trees = fields.Boolean(load_default=False)


class Trees:
    """No net is built: the worker has a learner for trees, and a model opens them as a `Forest`."""

    schema = TreesSchema
    space: ClassVar[Mapping[str, Any]] = {
        "learning_rate": {"float": [0.03, 0.2], "log": True},
        "leaves": {"integer": [4, 128], "log": True},
        "min_rows_per_leaf": {"integer": [2, 60], "log": True},
        "row_share": {"float": [0.6, 1]},
        "column_share": {"float": [0.25, 1]},
        "l2": {"float": [0.01, 30], "log": True},
        "extra_trees": [False, True],
    }

    def n_parameters(self, params: object, shape: object) -> int:
        return 0
