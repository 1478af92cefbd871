"""Which parameters mattered in a race: the share of the variance of the definitions' ranks that each one explains.

Ranks, since one run that went astray would otherwise be all the variance. Each parameter's values are put into a few
groups, and the effects of all are fitted together, so that one gets no credit for another that a search drew with it.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST = 4  # definitions with a score
_MOST_GROUPS = 6  # of a number's values
_MOST_CHOICES = 30  # the commonest. The others are one group
_MOST_PARAMETERS = 30
_MOST_DEFINITIONS = 1000  # spread evenly over the ranks


def importances(scored: Sequence[tuple[Mapping[str, Any], float]]) -> list[tuple[str, float]]:
    """Of params with their merits, best first. The most important is first, and one that does not vary is left out."""
    if len(scored) < _FEWEST:
        return []
    scored = scored[:: -(-len(scored) // _MOST_DEFINITIONS)]
    names = sorted({name for params, _ in scored for name in params})
    grouped = ((name, _groups([params.get(name) for params, _ in scored])) for name in names)
    columns = dict([(name, groups) for name, groups in grouped if groups.shape[1] > 1][:_MOST_PARAMETERS])
    ranks = _ranks([merit for _, merit in scored])
    ranks -= ranks.mean()
    if not ranks.any():
        return [(name, 0.0) for name in columns]

    def unexplained(chosen: Sequence[str]) -> float:
        """By degree of freedom, so that many groups earn nothing by chance."""
        design = np.hstack([np.ones((len(ranks), 1)), *(columns[name] for name in chosen)])
        weights, _, n_free, _ = np.linalg.lstsq(design, ranks)
        left = len(ranks) - int(n_free)
        return float(np.sum((ranks - design @ weights) ** 2) / left / ranks.var(ddof=1)) if left else math.inf

    # Each in turn: the one that explains most of what those before it have left.
    chosen: list[str] = []
    shares, left = dict.fromkeys(columns, 0.0), 1.0
    while others := [name for name in columns if name not in chosen]:
        after, best = min((unexplained([*chosen, name]), name) for name in others)
        if after > left - 0.001:
            break
        chosen, shares[best], left = [*chosen, best], round(left - after, 3), after
    return sorted(shares.items(), key=lambda pair: -pair[1])


def _ranks(values: Sequence[float]) -> NDArray[np.float64]:
    """Equal values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: NDArray[np.float64] = (np.cumsum(counts) - counts / 2)[places]
    return ranks


def _groups(values: Sequence[Any]) -> NDArray[np.bool_]:
    """A column for each group, which says who is in it."""
    labels = [json.dumps(value, sort_keys=True) for value in values]
    numbers = {place: value for place, value in enumerate(values) if type(value) in (int, float) and abs(value) < 1e300}
    n_groups = min(max(math.isqrt(len(values)), 2), _MOST_GROUPS)
    if len(set(numbers.values())) > n_groups:
        for place, rank in zip(numbers, _ranks([*map(float, numbers.values())]), strict=True):
            labels[place] = f"#{int(rank / len(numbers) * n_groups)}"
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[codes], _MOST_CHOICES)
    members: NDArray[np.bool_] = codes[:, None] == np.unique(codes)
    return members
