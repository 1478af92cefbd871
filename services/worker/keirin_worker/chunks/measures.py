"""Measures a definition before it trains: what it would cost as a model, and how promising its untrained net is."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from keirin import registry
from keirin.data.encoded import Inputs
from keirin.errors import InputError
from keirin.families import traits, trees
from keirin.learning.seeds import derive_seed
from keirin.nets.feeds import CPU, feed_of
from keirin.nets.inference import build_net
from keirin.nets.training.learner import NetLearner
from keirin.nets.training.resident import ResidentDataset
from keirin.spec.records import Definition, JobSpec

Measures = dict[str, float]

_UNITS = {"parameters": "", "size": " bytes", "flops": "", "latency": " ms"}
_ROWS_FOR_A_SCORE = 64
_TIMING_SECONDS = 0.03
_PACING_SECONDS = 0.7


def refusal(measures: Mapping[str, float], limits: Mapping[str, float]) -> str | None:
    for name, limit in limits.items():
        if measures.get(name, 0) > limit:
            return f"it is over limits.{name}: {_in_words(measures[name], name)}, against {_in_words(limit, name)}"
    return None


def first_rows(inputs: Inputs, n_rows: int) -> Inputs:
    rows = slice(n_rows)
    return {key: given[rows] if isinstance(given, np.ndarray) else given.take(rows) for key, given in inputs.items()}


def latency(run: Callable[[], object]) -> float:
    """Milliseconds: the median of several calls, after one that warms up."""
    run()
    seconds: list[float] = []
    while len(seconds) < 5 or (sum(seconds) < _TIMING_SECONDS and len(seconds) < 200):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return round(1000 * statistics.median(seconds), 4)


class Gauge:
    """`parameters` are those of one net. The other measures are of the model, which has a net for each fold."""

    def __init__(self, definition: Definition, plan: JobSpec, data: ResidentDataset) -> None:
        self._definition, self._plan, self._folds = definition, plan, data.folds
        self._is_frozen = traits.is_frozen(definition.family, definition.params)

    def measures(self) -> Measures:
        """Those that the job asks for, up to the first that is over its limit."""
        torch.set_num_threads(1)
        found: Measures = {}
        for name in self._plan.measures:
            found[name] = self._of_trees(name) if self._definition.family == trees.NAME else self._of_net(name)
            if refusal(found, self._plan.limits):
                break
        return found

    def score(self, name: str) -> float:
        fold, loss_name = self._folds[0], self._definition.training.loss or ""
        inputs = self._batch(fold.train.inputs, _ROWS_FOR_A_SCORE)
        targets = torch.tensor(fold.encoder.targets(fold.train.labels[:_ROWS_FOR_A_SCORE]))

        def loss(outputs: Tensor) -> Tensor:
            of_members = outputs.mean(dim=0) if outputs.ndim == 3 else outputs
            return registry.losses.create(loss_name).compute(of_members, targets).mean()

        value = registry.scores.create(name).compute(self._new_net(), inputs, loss)
        if not math.isfinite(value):
            raise InputError(f"its {name} score is not finite")
        return float(value)

    def row_seconds(self) -> float:
        """Of training on this slot's device, once it has warmed up."""
        training = replace(self._definition.training, steps_per_epoch=2, epochs=1000)
        options = {"seed": 0, "threads": self._plan.threads, "precision": self._plan.precision or "fp32"}
        learner = NetLearner(replace(self._definition, training=training), self._folds[0], **options)  # type: ignore[arg-type]
        learner.train_epoch(lambda: None)
        started, n_steps = time.perf_counter(), 0
        while time.perf_counter() - started < _PACING_SECONDS and n_steps < 1000:
            learner.train_epoch(lambda: None)
            n_steps += 2
        return (time.perf_counter() - started) / n_steps / min(training.batch_size, len(self._folds[0].train.labels))

    def _of_net(self, name: str) -> float:
        family, params = self._definition.family, self._definition.params
        if name == "parameters" and family != "pretrained":  # which cannot count its backbone's
            shapes = [fold.encoder.shape_for(traits.takes(family)) for fold in self._folds]
            return max(registry.families.create(family).n_parameters(params, shape) for shape in shapes)
        if name == "parameters":
            return sum(parameter.numel() for parameter in self._net.parameters())
        n_nets = 1 if self._is_frozen else len(self._folds)
        if name == "size":
            return n_nets * sum(tensor.nbytes for tensor in self._net.state_dict().values())
        row = self._batch(self._folds[0].validation.inputs, 1)
        with torch.no_grad():
            if name == "latency":
                return n_nets * latency(lambda: self._net(**row))
            from torch.utils.flop_counter import FlopCounterMode

            with FlopCounterMode(display=False) as counter:
                self._net(**row)
        return n_nets * int(counter.get_total_flops())

    def _of_trees(self, name: str) -> float:
        """As if they trained to their last epoch, and all were as large as they may be or as the first are."""
        params, fold = self._definition.params, self._folds[0]
        n_epochs = min(self._definition.training.epochs or 1, self._plan.race.max_epochs)
        n_trees = n_epochs * params["rounds_per_epoch"] * (fold.encoder.n_classes if fold.encoder.n_classes > 2 else 1)
        if name == "parameters":
            return int(n_trees * (2 * params["leaves"] - 1))
        if name == "flops":
            return int(len(self._folds) * n_trees * min(params["leaves"] - 1, params["max_depth"] or math.inf))
        from keirin import tensorfile
        from keirin.families.trees import forest
        from keirin.families.trees.learner import TreeLearner

        learner = TreeLearner(self._definition, fold, seed=self._plan.seed)
        learner.train_epoch(lambda: None)
        arrays = tensorfile.loads("weights", learner.weights())[0]
        text = arrays["trees"].tobytes().decode()
        text += text[text.find("\nTree=") + 1 :] * (n_epochs - 1)
        if name == "size":
            return len(self._folds) * len(text)
        run, row = (
            forest.Forest(forest.to_arrays(text, arrays["start"]), fold.shape),
            first_rows(fold.validation.inputs, 1),
        )
        return len(self._folds) * latency(lambda: run(row))

    @cached_property
    def _net(self) -> nn.Module:
        return self._new_net().eval()

    def _new_net(self) -> nn.Module:
        family, params = self._definition.family, self._definition.params
        torch.default_generator.manual_seed(derive_seed(self._plan.seed, "untrained"))
        return build_net(family, params, self._folds[0].encoder.shape_for(traits.takes(family)))

    def _batch(self, inputs: Inputs, n_rows: int) -> dict[str, Tensor]:
        feed = feed_of(self._definition.family, self._definition.params, first_rows(inputs, n_rows), CPU)
        return feed.take(torch.arange(feed.n_rows))


def _in_words(value: float, name: str) -> str:
    return f"{value:,.{0 if name != 'latency' else 3}f}{_UNITS[name]}"
