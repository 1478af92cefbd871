"""Greedy ensemble selection (Caruana et al., 2004): keep adding whichever contender helps the mean most."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from keirin.metrics.scoring import Values

_N_ROUNDS = 20


def select(predictions: Sequence[Values], merit: Callable[[Values], float]) -> dict[int, float]:
    """Map the chosen contenders' indices to their weights, heaviest first. A tie goes to the earlier one."""
    total = np.zeros_like(predictions[0])
    picks: list[int] = []
    merits: list[float] = []
    for n_picks in range(1, _N_ROUNDS + 1 if len(predictions) > 1 else 2):
        tried = [merit((total + predicted) / n_picks) for predicted in predictions]
        picks.append(int(np.argmax(tried)))
        merits.append(max(tried))
        total += predictions[picks[-1]]
    best = picks[: int(np.argmax(merits)) + 1]
    return {index: count / len(best) for index, count in Counter(best).most_common()}
