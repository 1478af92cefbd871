"""Population-based training (Jaderberg et al., 2017).

At fixed epochs, the worst quarter of the population is pruned. Each is replaced by a new definition that goes on from
the checkpoint of one of the best quarter, with its training settings perturbed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

from keirin.planning.search import perturbable
from keirin.plugins import Runner
from keirin.plugins.sampler import Choice, Point, Range
from keirin.spec.points import any_value, near
from keirin.spec.space import SearchSpace
from keirin.statuses import DefinitionStatus
from keirin.store import definitions
from keirin.store.tables import DefinitionRow
from keirin_worker.race.ranking import best_places
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.scheduler.generations import POPULATION
from keirin_worker.search.proposals import identity

_FACTORS = (0.8, 1.25)
_TRIES = 20


def next_round(context: SearchContext) -> int:
    assert context.plan.search is not None
    return context.progress.forked_at + context.plan.search.interval


def step(context: SearchContext, runners: Mapping[int, Runner], heats: Mapping[int, str]) -> bool:
    """Hold a round of copying, if all have arrived at it."""
    epoch = next_round(context)
    population = [runners[position] for position in sorted(context.live) if heats.get(position) == POPULATION]
    if not population or any(runner.epoch < epoch for runner in population):
        return False
    n_best = max(len(population) // 4, 1)
    best, others = best_places(population, epoch, n_best)
    losers = others[-n_best:]
    n_gone = context.progress.n_made - len(population)  # they failed or ran out of patience
    for loser in losers:
        reason = f"among the worst of the population at epoch {epoch}"
        definitions.set_status(context.tx, context.job, context.rows[loser.order], DefinitionStatus.PRUNED, reason)
    random, taken = context.random("pbt", epoch), {identity(row.spec) for row in context.rows}
    for place in range(len(losers) + n_gone):
        _fork(context, context.rows[best[place % len(best)].order], random, taken)
    context.note(forked_at=epoch)
    return True


def _fork(context: SearchContext, parent: DefinitionRow, random: Random, taken: set[str]) -> None:
    search = context.plan.search
    assert search and search.space and search.family is not None and parent.point is not None
    space = SearchSpace(search.space, search.family)
    for _ in range(_TRIES):
        point = _perturbed(space, parent.point, perturbable(space, search.family), random)
        definition = context.definition(search.family, [space.settings(point)])
        is_same_net = definition and (context.plan.code or definition.params == parent.spec.params)
        if definition and is_same_net and identity(definition) not in taken:
            taken.add(identity(definition))
            child = context.add(
                replace(definition, heat=POPULATION),
                generation=1,
                point=point,
                parent=parent.name,
                forked_at=parent.epoch,
            )
            definitions.copy_progress(context.tx, parent, child)
            return


def _perturbed(space: SearchSpace, point: Point, keys: Sequence[str], random: Random) -> Point:
    def choose(name: str, dimension: Choice | Range) -> float:
        if name not in point:
            return any_value(dimension, random)
        if name not in keys:
            return point[name]
        if isinstance(dimension, Range) and point[name]:
            return point[name] * _FACTORS[random.random() < 0.5]
        return near(point[name], dimension, random) if random.random() < 0.5 else point[name]

    return space.draw(choose)
