"""Measures a definition before it trains. That takes the built net, so a train slot does it and not the scheduler."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

from keirin.errors import InputError
from keirin.families.net import NetFamily
from keirin_worker.chunks.setup import Setup

_UNITS = {"parameters": "", "size": " bytes", "flops": "", "latency": " ms"}
_PACING_SECONDS = 0.7


def refusal(measures: Mapping[str, float], limits: Mapping[str, float]) -> str | None:
    for name, limit in limits.items():
        if measures.get(name, 0) > limit:
            return f"it is over limits.{name}: {_in_words(measures[name], name)}, against {_in_words(limit, name)}"
    return None


def measure(setup: Setup) -> dict[str, float]:
    """What the job asks for, up to the first that is over its limit."""
    folds, found = [setup.fold(number) for number in range(len(setup.data.folds))], {}
    for name in setup.plan.measures:
        found[name] = setup.family.measure(name, setup.definition, folds, setup.context(threads=1))
        if refusal(found, setup.plan.limits):
            break
    return found


def filter_score(setup: Setup, name: str) -> float:
    assert isinstance(setup.family, NetFamily)  # planning refuses a filter for any other
    if not math.isfinite(value := setup.family.score(name, setup.definition, setup.fold(0), setup.context())):
        raise InputError(f"its {name} score is not finite")
    return value


def row_seconds(setup: Setup) -> float:
    """Of training on this slot's device, once it has warmed up."""
    training, fold = replace(setup.definition.training, steps_per_epoch=2, epochs=1000), setup.fold(0)
    context = setup.context(debug=False, train_score=lambda *_: None)
    learner = setup.family.learner(replace(setup.definition, training=training), fold, context)
    learner.train_epoch(1)
    started, n_epochs = time.perf_counter(), 0
    while time.perf_counter() - started < _PACING_SECONDS and n_epochs < 500:
        n_epochs += 1
        learner.train_epoch(1 + n_epochs)
    return (time.perf_counter() - started) / (2 * n_epochs) / min(training.batch_size, len(fold.train.labels))


def _in_words(value: float, name: str) -> str:
    return f"{value:,.{0 if name != 'latency' else 3}f}{_UNITS[name]}"
