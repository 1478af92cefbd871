"""Compares two models on the same labelled rows."""

from typing import Any

from keirin import registry
from keirin.errors import InputError
from keirin.metrics.uncertainty import Scored, differences


def compare(first: Scored, second: Scored, metric: str) -> dict[str, Any]:
    """The verdict goes by `metric` or, if these rows do not define it, by the first that they do."""
    names = sorted(first.scores.keys() & second.scores.keys(), key=lambda name: (name != metric, name))
    if not names:
        raise InputError("No metric is defined for both models on these rows.")
    metrics = {}
    for name, interval in differences(first, second, names).items():
        ours, theirs = first.scores[name], second.scores[name]
        low, high = interval or (None, None)
        is_higher_better = registry.metrics.create(name).maximize
        is_clear = interval is not None and interval[0] * interval[1] > 0
        better = ("second" if (theirs > ours) == is_higher_better else "first") if is_clear else None
        figures = {"first": ours, "second": theirs, "difference": theirs - ours, "low": low, "high": high}
        metrics[name] = figures | {"better": better}
    n_rows, deciding = len(first.predicted), metrics[names[0]]
    verdict = _verdict(names[0], deciding, n_rows)
    return {"rows": n_rows, "metric": names[0], "better": deciding["better"], "verdict": verdict, "metrics": metrics}


def _verdict(metric: str, figures: dict[str, Any], n_rows: int) -> str:
    if figures["low"] is None:
        return f"These {n_rows:,} rows are too few to tell the two models apart."
    if figures["low"] == figures["high"] == 0:
        return f"The two models have the same {metric} on these {n_rows:,} rows."
    least, most = sorted(abs(figures[end]) for end in ("low", "high"))
    if figures["better"]:
        gain = f"by {abs(figures['difference']):.4g} (95% interval {least:.4g} to {most:.4g})"
        return f"The {figures['better']} model is better on these {n_rows:,} rows: its {metric} wins {gain}."
    return (
        f"Neither model is clearly better on these {n_rows:,} rows: their {metric} differs by "
        f"{abs(figures['difference']):.4g}, which chance explains. The true difference is likely below {most:.4g}."
    )
