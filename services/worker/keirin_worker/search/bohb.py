"""BOHB (Falkner et al., 2018): TPE on the scores at the latest epoch that enough trials have reached.

It is meant for the policy `hyperband`, whose brackets give it scores at several epochs. Unlike the paper's, it keeps
the trials that were pruned before that epoch, with the scores that they had: they show where not to look.
"""

from collections.abc import Iterator, Sequence
from random import Random

from keirin.plugins.sampler import Point, Space, Trial
from keirin.spec.points import at_random
from keirin.spec.records import Search
from keirin_worker.search.tpe import Tpe

_ENOUGH = 12
_RANDOM_SHARE = 0.2  # which guards against early scores that mislead


class Bohb:
    is_adaptive = True

    def __init__(self, settings: Search) -> None:
        self._tpe = Tpe(settings)

    def propose(self, space: Space, trials: Sequence[Trial], random: Random) -> Iterator[Point]:
        lengths = sorted((len(trial.best) for trial in trials if trial.best), reverse=True)
        epoch = lengths[:_ENOUGH][-1] if lengths else 1
        there = [Trial(trial.point, trial.best[:epoch]) for trial in trials]
        modelled = self._tpe.propose(space, there, random)
        while True:
            yield at_random(space, random) if random.random() < _RANDOM_SHARE else next(modelled)
