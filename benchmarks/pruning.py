"""What each policy saves and what it gives up, replayed on recorded learning curves."""

import csv
import gzip
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from statistics import fmean, quantiles

import click

from keirin import registry
from keirin.plugins import RaceState, Runner
from keirin.spec.records import Race
from keirin_worker.race.rules import rule

Curve = Sequence[float]  # validation accuracy after each epoch

POLICIES = {
    "none": Race(policy="none"),
    "margin 0.2": Race(policy="margin", margin=0.2),
    "margin 0.05": Race(policy="margin", margin=0.05),
    "margin 0.02": Race(policy="margin", margin=0.02),
    "halving, first rung 1": Race(policy="halving", eta=3, min_epochs=1),
    "halving, first rung 3": Race(policy="halving", eta=3, min_epochs=3),
}
_STEP = re.compile(r"acc_([1-9][0-9]*)")  # not acc_0, which in some files is an untrained net's


@dataclass(frozen=True, kw_only=True)
class Result:
    winner: int
    share_spent: float  # of the epochs that training every curve to its end takes
    given_up: float  # the best accuracy on any curve, less the winner's score


def replay(curves: Sequence[Curve], settings: Race) -> Result:
    """Race curves of one length as the scheduler would, looking each result up instead of training."""
    n_epochs = len(curves[0])
    policy = registry.policies.create(settings.policy, replace(settings, max_epochs=n_epochs))
    bests = [tuple(accumulate(curve, max)) for curve in curves]
    runners = [Runner(order=order) for order in range(len(curves))]
    while not (ruling := rule(RaceState(runners=tuple(runners), max_epochs=n_epochs, perfect=1.0), policy)).is_over:
        if not ruling.train:
            raise RuntimeError(f"Policy {settings.policy} lets no curve go on, and ends none.")
        for order, until in ruling.train.items():
            runners[order] = Runner(order=order, best=bests[order][:until], completed=until == n_epochs)
    assert ruling.winner is not None
    return Result(
        winner=ruling.winner,
        share_spent=sum(runner.epoch for runner in runners) / (len(curves) * n_epochs),
        given_up=max(best[-1] for best in bests) - runners[ruling.winner].best[-1],
    )


def thinned(curve: Curve, max_epochs: int) -> Curve:
    """At most that many evenly spaced steps, ending with the last."""
    n_epochs = min(len(curve), max_epochs)
    return [curve[epoch * len(curve) // n_epochs - 1] for epoch in range(1, n_epochs + 1)]


def read_curves(path: Path) -> list[Curve]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        steps = sorted((int(match[1]), match[0]) for match in map(_STEP.fullmatch, rows.fieldnames or ()) if match)
        if not steps:
            raise click.UsageError(f"{path} has no columns acc_1, acc_2, …")
        return [[float(row[name]) for _, name in steps] for row in rows]


def _figures(results: Sequence[Result]) -> list[str]:
    points = [100 * result.given_up for result in results]
    return [
        f"{fmean(result.share_spent for result in results):.1%}",
        f"{fmean(points):.2f}",
        f"{quantiles(points, n=20, method='inclusive')[-1]:.2f}",
        f"{fmean(lost == 0 for lost in points):.1%}",
    ]


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--races", default=200, type=click.IntRange(2), help="Races for each file.")
@click.option("--curves", "n_curves", default=81, type=click.IntRange(1), help="Curves in each race.")
@click.option("--max-epochs", default=Race().max_epochs, type=click.IntRange(1), help="Longer curves are thinned.")
@click.option("--policy", type=click.Choice(["none", "margin", "halving"]), help="Replay only this one.")
@click.option("--seed", default=0)
def main(folder: Path, races: int, n_curves: int, max_epochs: int, policy: str | None, seed: int) -> None:
    """Replay races on each *.csv.gz in FOLDER: a row per curve, with the accuracy at step N under acc_N."""
    paths = sorted(folder.glob("*.csv.gz"))
    if not paths:
        raise click.UsageError(f"{folder} holds no *.csv.gz files of learning curves.")
    click.echo("| curves | epochs | policy | epochs spent | points given up | 95th percentile | best found |")
    click.echo("| --- " * 7 + "|")
    for path in paths:
        curves = [thinned(curve, max_epochs) for curve in read_curves(path)]
        if len(curves) < n_curves:
            raise click.UsageError(f"{path} has {len(curves)} curves, and a race takes {n_curves}. Lower --curves.")
        draws = random.Random(seed)
        fields = [draws.sample(curves, n_curves) for _ in range(races)]
        for name, settings in POLICIES.items():
            if policy in (None, settings.policy):
                figures = _figures([replay(field, settings) for field in fields])
                cells = [path.name.removesuffix(".csv.gz"), str(len(curves[0])), name, *figures]
                click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
