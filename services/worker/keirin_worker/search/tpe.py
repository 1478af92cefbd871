"""The tree-structured Parzen estimator (Bergstra et al., 2011), from Optuna, told all trials anew each time."""

import warnings
from collections.abc import Iterator, Sequence
from random import Random

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from keirin.plugins.sampler import Choice, Point, Range, Space, Trial
from keirin.spec.records import Search

_FEWEST_TRIALS = 8  # below which it draws at random
_MOST_TRIALS = 500  # the best of them, since it takes longer with each

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Tpe:
    is_adaptive = True

    def __init__(self, settings: Search) -> None:
        pass

    def propose(self, space: Space, trials: Sequence[Trial], random: Random) -> Iterator[Point]:
        with warnings.catch_warnings(action="ignore"):  # that these options are experimental
            sampler = optuna.samplers.TPESampler(
                seed=int(random.random() * 2**32),
                n_startup_trials=_FEWEST_TRIALS,
                multivariate=True,
                group=True,
                constant_liar=True,  # so that a generation's points keep apart
            )
        study = optuna.create_study(sampler=sampler, direction="maximize")
        # Of trials without a score, a later one counts as better.
        for rank, trial in enumerate(sorted(trials, key=lambda trial: trial.best[-1:])[-_MOST_TRIALS:]):
            distributions = _distributions(space, trial.point)
            study.add_trial(optuna.trial.create_trial(params=trial.point, distributions=distributions, value=rank))
        while True:
            yield _asked(space, study.ask())


def _asked(space: Space, trial: optuna.Trial) -> Point:
    def choose(name: str, dimension: Choice | Range) -> float:
        match _distribution(dimension):
            case IntDistribution() as whole:
                return trial.suggest_int(name, whole.low, whole.high, log=whole.log)
            case FloatDistribution() as real:
                return trial.suggest_float(name, real.low, real.high, log=real.log)
        assert isinstance(dimension, Choice)
        return trial.suggest_categorical(name, list(range(len(dimension.values))))

    return space.draw(choose)


def _distributions(space: Space, point: Point) -> dict[str, BaseDistribution]:
    found = {}

    def note(name: str, dimension: Choice | Range) -> float:
        found[name] = _distribution(dimension)
        return point[name]

    space.draw(note)
    return found


def _distribution(dimension: Choice | Range) -> BaseDistribution:
    if isinstance(dimension, Choice):
        n_values = len(dimension.values)
        return IntDistribution(0, n_values - 1) if dimension.is_ordered else CategoricalDistribution(range(n_values))
    if dimension.is_whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.is_log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.is_log)
