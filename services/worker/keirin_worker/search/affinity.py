"""The affinity filter: a small random forest, fitted on an earlier job's ranks, that rejects likely losers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from keirin.errors import InputError, quoted
from keirin.plugins.definition import Definition
from keirin.runtime.imports import needing_openmp

FEWEST_ROWS = 8
_FOREST = {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1, "min_data_in_leaf": 2, "min_data_in_bin": 1}
_SAME_BITS = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "seed": 0}


def likely_winner(report: Sequence[Mapping[str, Any]], family: str) -> Callable[[Definition], bool]:
    """Whether the forest puts a definition at or above the middle of the earlier ones."""
    with needing_openmp():
        import lightgbm

    rows = [dict(_features(row)) for row in report if row["family"] == family]
    if len(rows) < FEWEST_ROWS:
        problem = (
            f"It has {len(rows)} ranked definitions of family {quoted(family)}, and the forest needs {FEWEST_ROWS}."
        )
        raise InputError.at("search.affinity", problem)
    names = sorted({name for row in rows for name in row})
    known = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    settings = _FOREST | _SAME_BITS | {"verbosity": -1}
    try:
        forest = lightgbm.train(settings, lightgbm.Dataset(known, -np.arange(len(rows), dtype=float)), 50)
    except lightgbm.basic.LightGBMError:  # it found no feature to split on
        raise InputError.at("search.affinity", "Its definitions' settings vary too little to learn from.") from None
    middle = np.median(forest.predict(known, num_threads=1))

    def is_likely(definition: Definition) -> bool:
        features = dict(_features(definition.settings()))
        return bool(forest.predict([[features.get(name, 0.0) for name in names]], num_threads=1)[0] >= middle)

    return is_likely


def _features(definition: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for section in ("params", "training"):
        for key, value in definition[section].items():
            name = f"{section}.{key}"
            if isinstance(value, list) and all(map(_is_number, value)):
                yield from ((f"{name}.length", len(value)), (f"{name}.sum", sum(value)))
                yield from ((f"{name}.{place}", item) for place, item in enumerate(value))
            else:
                yield (name, float(value)) if _is_number(value) else (f"{name}={value}", 1.0)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e100 and math.isfinite(value)
