"""Trains many nets once, and stores their curves, costs and scores for `search_replay`. See benchmarks/README.md."""

import argparse
import gzip
import json
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import torch

from keirin import registry
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.families import load_family
from keirin.metrics.scoring import Scorer
from keirin.nets.devices import claim_device
from keirin.planning import planner
from keirin.spec.definition_schema import load_definition
from keirin.spec.points import at_random, every_point
from keirin.spec.schemas import load_spec
from keirin.spec.space import SearchSpace
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.measures import filter_score
from keirin_worker.chunks.setup import Setup

RESULTS = Path(__file__).with_name("curves")
EPOCHS = 9
N_SAMPLED = 200
GRID = {
    "widths": [[width] * depth for depth in (1, 2, 3) for width in (8, 24, 64)],
    "dropout": [0.0, 0.2, 0.5],
    "optimizer": ["adamw", "sgd"],
    "lr": {"float": [0.0001, 0.3], "log": True, "steps": 8},
    "weight_decay": [0.0, 0.01, 0.3],
}
# The table, its test file, the family, the space, and whether all of that is trained.
SETS = {
    "grid-phoneme": ("phoneme.csv", None, "mlp", GRID, True),
    "diabetes130": ("diabetes130-valid.libsvm", "diabetes130-test.libsvm", "field_mlp", None, False),
    "phoneme": ("phoneme.csv", None, "field_mlp", None, False),
}


def trained(tables: Path, name: str) -> Iterator[dict[str, Any]]:
    file, test_file, family, written, is_grid = SETS[name]
    table = read_table(tables / file)
    profile = describe(table)
    test = read_table(tables / test_file, like=profile) if test_file else None
    dataset = prepare(table, profile, DatasetOptions(folds=1), test=test)
    asked = load_spec({"dataset": "-", "definitions": [{}], "race": {"max_epochs": EPOCHS}})
    plan, _ = planner.plan_job(asked, dataset.profile, dataset.parts)
    target, device = plan.target(dataset.profile), claim_device(0, "cpu")
    scorer = Scorer(dataset.encoded.validation.labels, target)
    space, random = SearchSpace(written or load_family(family).space, family), Random(0)
    points = every_point(space) if is_grid else islice(iter(lambda: at_random(space, random), None), N_SAMPLED)
    for number, point in enumerate(points):
        given = load_definition({"name": str(number), "family": family, **space.settings(point)}, "space")
        definition, scores, curve = planner.fitted(plan, dataset.profile, dataset.parts, given, "space"), {}, []
        setup = Setup(definition, plan, dataset.encoded, target, str(device))
        for score in () if is_grid else registry.scores.names():
            started = time.process_time()
            scores[score] = [filter_score(setup, score), round(time.process_time() - started, 5)]
        started, fold, context = time.process_time(), setup.fold(0), setup.context(train_score=lambda *_: None)
        own = setup.family.learner(definition, fold, context)
        learner = FoldedLearner([own], [fold], loss=definition.training.loss)
        for _ in range(EPOCHS):
            learner.train_epoch()
            predicted = learner.predict_validation()
            curve.append(round(scorer.value("auc", predicted), 5) if torch.tensor(predicted).isfinite().all() else 0.5)
        seconds = round((time.process_time() - started) / EPOCHS, 5)
        yield {"point": point, "curve": curve, "epoch_seconds": seconds, "scores": scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--set", choices=SETS, action="append", help="left out: all")
    options = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    for name in options.set or SETS:
        stored = json.dumps({"format_version": 1, "nets": list(trained(options.tables, name))})
        (RESULTS / f"{name}.json.gz").write_bytes(gzip.compress(stored.encode(), mtime=0))


if __name__ == "__main__":
    main()
