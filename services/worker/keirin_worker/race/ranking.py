"""Ranks runners at an epoch: by merit or, where a job has further objectives, by non-dominated front first."""

from collections.abc import Iterable

from keirin.metrics.pareto import front_numbers
from keirin.plugins import Runner


def best_places(runners: Iterable[Runner], epoch: int, n_places: int) -> tuple[list[Runner], list[Runner]]:
    """Those with a place and those without, of the runners that have a merit there.

    With costs, the whole first front has a place, since each of its runners is the best for somebody.
    """
    known = [(-merit, runner) for runner in runners if (merit := runner.merit_at(epoch)) is not None]
    fronts = [0] * len(known)
    if any(runner.costs for _, runner in known):
        fronts = front_numbers([(negated, *runner.costs) for negated, runner in known])
        n_places = max(n_places, fronts.count(0)) if n_places else 0
    keys = [(front, negated, runner.order) for front, (negated, runner) in zip(fronts, known, strict=True)]
    ranked = [known[index][1] for index in sorted(range(len(known)), key=keys.__getitem__)]
    return ranked[:n_places], ranked[n_places:]
