"""Greedy ensemble selection (Caruana et al., 2004): keep adding whichever contender helps the mean most."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from keirin.metrics.scoring import Values

_N_ROUNDS = 20


def select(
    predictions: Sequence[Values], merit: Callable[[Values], float], costs: Sequence[float] = ()
) -> dict[int, float]:
    """Map the chosen contenders' indices to their weights, heaviest first. A tie goes to the earlier one.

    The chosen ones' `costs` add up to at most 1, unless the best one alone costs more.
    """
    total = np.zeros_like(predictions[0])
    picks: list[int] = []
    merits: list[float] = []
    for n_picks in range(1, _N_ROUNDS + 1 if len(predictions) > 1 else 2):
        tried = {i: merit((total + one) / n_picks) for i, one in enumerate(predictions) if _fits(i, picks, costs)}
        picks.append(max(tried, key=tried.__getitem__))
        merits.append(tried[picks[-1]])
        total += predictions[picks[-1]]
    best = picks[: int(np.argmax(merits)) + 1]
    return {index: count / len(best) for index, count in Counter(best).most_common()}


def _fits(index: int, picks: Sequence[int], costs: Sequence[float]) -> bool:
    return not (picks and costs) or costs[picks[0]] > 1 or sum(costs[pick] for pick in {*picks, index}) <= 1
