"""Learns from the recorded trials what each recipe costs and in which order to race them, and writes tables.json."""

import argparse
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.portfolio.candidates import CANDIDATES
from benchmarks.portfolio.record import RECORDS
from benchmarks.portfolio.replay import Replay
from keirin.portfolios import tables
from keirin.portfolios.recipes import Recipe

_SHARES_OF_THE_BUDGET = (0, 1, 3, 10)
_FIRST = "trees"  # which always races, so it must do fairly well on any table
_N_GROUPS = 4
_LEAST_GAIN = 1e-4  # less is noise, and then the cheaper recipe goes first


def with_cost(name: str, replays: Sequence[Replay]) -> Recipe:
    """The weights make the relative error of its seconds least."""
    terms = np.array([np.divide(r.size.terms, r.trials[name].seconds) for r in replays if name in r.trials])
    weights = nnls(terms / terms.max(axis=0), np.ones(len(terms)))[0] / terms.max(axis=0)
    return replace(CANDIDATES[name], cost=[float(f"{weight:.2g}") for weight in weights])


class Judge:
    """Scores orders of the recipes by replaying the races that they lead to."""

    def __init__(self, recipes: Mapping[str, Recipe], replays: Sequence[Replay]) -> None:
        self.recipes, self._replays = recipes, replays
        n_samples = Counter(replay.table for replay in replays)
        self._weights = [1 / n_samples[replay.table] for replay in replays]
        self._budgets = [tables.budget({_FIRST: recipes[_FIRST]}, replay.size) for replay in replays]

    def regret(self, order: Sequence[str], share: float = np.inf, *, ensemble: bool = True) -> float:
        regrets = []
        for replay, budget in zip(self._replays, self._budgets, strict=True):
            line = {name: self.recipes[name] for name in order if name in replay.trials}
            regrets.append(replay.regret(tables.within(line, replay.size, share * budget), ensemble=ensemble))
        return float(np.average(regrets, weights=self._weights))

    def cost(self, name: str) -> float:
        """As a share of the budget."""
        seconds = [self.recipes[name].seconds(r.size) * (name in r.trials) for r in self._replays]
        return float(np.average(np.divide(seconds, self._budgets), weights=self._weights))


def learn_order(judge: Judge) -> list[str]:
    """Each next recipe is the one that takes the most regret away for its cost.

    The regret is an ensemble's. A lone winner's has more noise, and the order that it gave served no winner better.
    """
    order = [_FIRST]
    while left := [name for name in judge.recipes if name not in order]:
        before = judge.regret(order)
        gains = {name: max(before - judge.regret([*order, name]), _LEAST_GAIN) for name in left}
        order.append(max(left, key=lambda name: gains[name] / judge.cost(name)))
    return order


def held_out_regrets(recipes: Mapping[str, Recipe], replays: Sequence[Replay]) -> np.ndarray:
    """Of a winner and of an ensemble, by share. Each group of tables is judged by an order learnt on the others."""
    names, regrets = sorted({replay.table for replay in replays}), []
    for group in (names[start::_N_GROUPS] for start in range(_N_GROUPS)):
        order = learn_order(Judge(recipes, [r for r in replays if r.table not in group]))
        judge = Judge(recipes, [r for r in replays if r.table in group])
        regrets.append([[judge.regret(order, s, ensemble=e) for s in _SHARES_OF_THE_BUDGET] for e in (False, True)])
    return np.mean(regrets, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=RECORDS)
    parser.add_argument("--check", action="store_true", help="write nothing, and judge the method on held-out tables")
    options = parser.parse_args()
    replays = [Replay(folder) for folder in sorted(options.records.iterdir())]
    recipes = {name: with_cost(name, replays) for name in CANDIDATES if any(name in r.trials for r in replays)}
    if options.check:
        print("share of the budget", *_SHARES_OF_THE_BUDGET)
        for kind, regrets in zip(("winner", "ensemble"), held_out_regrets(recipes, replays), strict=True):
            print(f"{kind}, held-out regret", *regrets.round(3))
        return
    lines = [f'  "{name}": {json.dumps(asdict(recipes[name]))}' for name in learn_order(Judge(recipes, replays))]
    Path(str(tables.LEARNT)).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
