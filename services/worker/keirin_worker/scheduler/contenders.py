"""Which definitions an ensemble is chosen from."""

from collections.abc import Mapping, Sequence

_N_BEST = 16
_MOST_HEATS = 48


def contenders(ranked: Sequence[int], heats: Mapping[int, str], generations: Mapping[int, int]) -> set[int]:
    """The best ones, and the best of each heat that was listed: a search's best are too alike to help each other.

    All arguments go by position, and `ranked` has the best first.
    """
    leaders: dict[str, int] = {}
    for position in ranked:
        if position in heats and not generations[position] and len(leaders) < _MOST_HEATS:
            leaders.setdefault(heats[position], position)
    return {*ranked[:_N_BEST], *leaders.values()}
