"""Replays stored curves under the scheduler's own samplers and policies, over many seeds. See benchmarks/README.md."""

import argparse
import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, count, islice
from random import Random
from typing import Any

import numpy as np

from benchmarks.search_curves import EPOCHS, GRID, RESULTS
from keirin import registry
from keirin.plugins import RaceState, Runner, Trial
from keirin.spec.records import Race, Search
from keirin.spec.space import SearchSpace
from keirin_worker.race.rules import rule
from keirin_worker.search.proposals import fresh_points

Net = dict[str, Any]

POOL = 150  # of the stored nets, drawn anew for each seed
TARGET_QUANTILE = 0.95
BUDGETS = (105, 210, 420, 840)  # epochs: 5 to 40 generations under halving


def stored(name: str) -> list[Net]:
    return json.loads(gzip.decompress((RESULTS / f"{name}.json.gz").read_bytes()))["nets"]


def raced(nets: Sequence[Net], policy: str) -> Iterator[tuple[int, int]]:
    """Each epoch that the policy has trained, in order: the net's index, and the epoch from 0."""
    settings, trained = Race(policy=policy, max_epochs=EPOCHS), [0] * len(nets)
    bests = [tuple(accumulate(net["curve"], max)) for net in nets]
    while True:
        runners = tuple(Runner(order=i, best=bests[i][:n], completed=n == EPOCHS) for i, n in enumerate(trained))
        ruling = rule(
            RaceState(runners=runners, max_epochs=EPOCHS, perfect=1.0), registry.policies.create(policy, settings)
        )
        if ruling.is_over:
            return
        for index, until in ruling.train.items():
            yield from ((index, epoch) for epoch in range(trained[index], until))
            trained[index] = until


def seconds_to(target: float, pool: Sequence[Net], *, size: int, policy: str, score: str | None = None) -> float:
    """Races of `size` nets follow each other, best score first. If all prune too early, the rest of the pool trains."""
    seconds = 0.0
    if score:
        seconds = 0.0 if score == "parameters" else sum(net["scores"][score][1] for net in pool)
        pool = sorted(pool, key=lambda net: -net["scores"][score][0])
    races = [(pool[start : start + size], policy) for start in range(0, len(pool), size)] + [(pool, "none")]
    for nets, name in races:
        for index, epoch in raced(nets, name):
            seconds += nets[index]["epoch_seconds"]
            if nets[index]["curve"][epoch] >= target:
                return seconds
    return seconds


@cache
def race_size(policy: str, budget: int) -> int:
    """Random search is one large race, as it is in a job, of as many nets as the budget is good for."""
    nets = stored("grid-phoneme")
    return next(size for size in count(1) if len(list(raced(nets[: size + 1], policy))) > budget)


def regrets(nets: Sequence[Net], algorithm: str, policy: str, seed: int) -> list[float]:
    """For each budget, the grid's best score less the best that is found within it."""
    if algorithm == "random":
        runs = [searched(nets, algorithm, policy, race_size(policy, budget), budget, seed) for budget in BUDGETS]
    else:
        runs = [searched(nets, algorithm, policy, Search().batch, max(BUDGETS), seed)] * len(BUDGETS)
    best = max(max(net["curve"]) for net in nets)
    return [best - max(found[:budget]) for found, budget in zip(runs, BUDGETS, strict=True)]


def searched(nets: Sequence[Net], algorithm: str, policy: str, size: int, budget: int, seed: int) -> list[float]:
    """The score of each epoch that is trained, in order, in generations of `size`."""
    settings, space, random = Search(algorithm=algorithm), SearchSpace(GRID, "mlp"), Random(seed)
    sampler, left = registry.samplers.create(algorithm, settings), {str(net["point"]): net for net in nets}
    generations: list[list[Trial]] = []
    found: list[float] = []
    while len(found) < budget:
        known = [trial for generation in generations[:-1] for trial in generation]
        points = fresh_points(sampler, space, known, random, lambda point: str(point) in left)
        entered = [left.pop(str(point)) for point in islice(points, size)]
        curves: list[list[float]] = [[] for _ in entered]
        for index, epoch in raced(entered, policy):
            curves[index].append(entered[index]["curve"][epoch])
            found.append(curves[index][-1])
        generations.append(
            [Trial(net["point"], tuple(accumulate(c, max))) for net, c in zip(entered, curves, strict=True)]
        )
    return found


def interval(values: np.ndarray, statistic: Callable[[np.ndarray], float], digits: int) -> str:
    """With its 95% bootstrap interval."""
    draws = np.random.RandomState(0).randint(len(values), size=(1000, len(values)))
    low, high = np.quantile([statistic(values[rows]) for rows in draws], [0.025, 0.975])
    return f"{statistic(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def rank_correlation(pairs: np.ndarray) -> float:
    def ranks(values: np.ndarray) -> np.ndarray:
        ordered = np.sort(values)
        return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")

    return float(np.corrcoef(ranks(pairs[:, 0]), ranks(pairs[:, 1]))[0, 1])


def report_filters(name: str, n_seeds: int) -> None:
    nets = stored(name)
    finals = [max(net["curve"]) for net in nets]
    target = float(np.quantile(finals, TARGET_QUANTILE))
    print(f"\n{name}: {len(nets)} nets, AUC {min(finals):.4f} to {max(finals):.4f}, target {target:.4f}\n")
    print("| selection | rank correlation with the final AUC | seconds to the target |\n| --- | --- | --- |")
    ways: dict[str, dict[str, Any]] = {
        "random search": {"size": 1, "policy": "none"},
        "halving alone": {"size": 27, "policy": "halving"},
    }
    ways |= {f"two-phase, {score}": {"size": 9, "policy": "halving", "score": score} for score in nets[0]["scores"]}
    for title, way in ways.items():
        seconds = np.array([seconds_to(target, Random(seed).sample(nets, POOL), **way) for seed in range(n_seeds)])
        pairs = [
            (net["scores"][way["score"]][0], final) for net, final in zip(nets, finals, strict=True) if "score" in way
        ]
        correlation = interval(np.array(pairs), rank_correlation, 2) if pairs else ""
        print(f"| {title} | {correlation} | {interval(seconds, np.mean, 1)} |", flush=True)


def report_samplers(n_seeds: int) -> None:
    nets = stored("grid-phoneme")
    print(f"\ngrid: {len(nets):,} definitions; regret in thousandths of AUC\n")
    print("| algorithm | policy | " + " | ".join(f"after {budget} epochs" for budget in BUDGETS) + " |")
    print("| --- " * (2 + len(BUDGETS)) + "|")
    for algorithm, policy in (
        ("random", "halving"),
        ("tpe", "halving"),
        ("evolution", "halving"),
        ("random", "hyperband"),
        ("bohb", "hyperband"),
    ):
        by_budget = 1000 * np.array([regrets(nets, algorithm, policy, seed) for seed in range(n_seeds)]).T
        print(f"| {algorithm} | {policy} | {' | '.join(interval(r, np.mean, 1) for r in by_budget)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--only", choices=["filters", "samplers"])
    options = parser.parse_args()
    if options.only != "samplers":
        for name in ("diabetes130", "phoneme"):
            report_filters(name, options.seeds)
    if options.only != "filters":
        report_samplers(options.seeds)


if __name__ == "__main__":
    main()
