"""Families of a plugin that train by themselves: a sound one, and one of each mistake. And an unusual net."""

from types import MappingProxyType

import numpy as np
from marshmallow import Schema, fields


class Linear:
    """Least squares by gradient descent, on the numeric columns."""

    training_keys = ("lr",)
    losses = ("mse",)
    tasks = ("regression",)

    class schema(Schema):
        mistake = fields.String(load_default=None, allow_none=True)

    def learner(self, definition, fold, context):
        return Learner(definition, fold)

    def open(self, params, weights, context):
        return lambda inputs: (inputs["numeric"] @ weights["slopes"])[: -1 if params["mistake"] == "open" else None]


class Learner:
    def __init__(self, definition, fold):
        self.lr, self.mistake, self.fold = definition.training.lr, definition.params["mistake"], fold
        self.slopes = np.zeros((fold.shape.n_numeric, 1))

    def train_epoch(self, epoch):
        if self.mistake == "raises" and epoch == 2:
            raise RuntimeError("no second epoch")
        columns = self.fold.train.inputs["numeric"]
        errors = columns @ self.slopes - self.fold.target.encode(self.fold.train.labels)
        self.slopes = self.slopes - self.lr * columns.T @ errors / len(errors)
        return {"no loss": None, "nan": np.nan}.get(self.mistake, np.square(errors).mean())

    def validate(self):
        outputs = self.fold.validation.inputs["numeric"] @ self.slopes
        return outputs[:, 0] if self.mistake == "flat" else outputs

    def weights(self):
        return {"slopes": self.slopes}

    def checkpoint(self):
        return {"slopes": self.slopes}

    def restore(self, checkpoint):
        self.slopes = checkpoint["slopes"]


class Half:
    """It can train, and not predict."""

    schema, learner = Linear.schema, Linear.learner


class Seeing(Linear):
    takes = "images"


class Robust(Linear):
    losses = ("focal", "mae", "huber")


class Unusual:
    """A family of nets, as one could be written before there were learners."""

    schema, learner, tasks = Schema, "adam", ("classification",)
    space = MappingProxyType({"lr": [0.01, 0.1]})

    def open(self, path):
        raise AssertionError

    def training(self, params):
        return {"schedule": "step", "step_size": 27 / 4, "nesterov": None}

    def n_parameters(self, params, shape):
        return (shape.n_numeric + 1) * shape.d_out

    def build(self, params, shape):
        from torch import nn

        class Net(nn.Linear):
            def forward(self, numeric, categorical):
                return super().forward(numeric)

        return Net(shape.n_numeric, shape.d_out)
