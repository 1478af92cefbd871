"""What the commands and a notebook say of a model, from its manifest or from a job's `winner`."""

from collections.abc import Iterator, Mapping
from typing import Any

from keirin.errors import printable, quoted
from keirin.formatting import counted, figure, span
from keirin.model.manifest import NO_BETTER

Record = Mapping[str, Any]


def origin(manifest: Record) -> Iterator[str]:
    names = ", ".join(member["name"] for member in manifest["members"])
    yield printable(f"A model of {quoted(manifest['label'])} ({manifest['task']}): {names}.")
    if made := manifest.get("made"):
        data = made["data"]
        digest = f", SHA-256 {data['sha256']}" if data["sha256"] else ""
        source = f"{data['name']} ({counted(data['rows'], 'row')}{digest})"
        yield printable(f"Made at {made['at']} by Keirin {made['version']}, from {source}.")
    for key in ("increasing", "decreasing"):
        yield from [f"It is {key} in {', '.join(map(quoted, manifest[key]))}."] if manifest.get(key) else ()


def findings(winner: Record, metric: str, task: str, positive: str | None) -> Iterator[str]:
    intervals, part = winner.get("intervals", {}), "test" if winner["test"] else "validation"
    ours = _score(winner[part], metric)
    likely = f", 95% interval {span(intervals[metric])}" if metric in intervals else ""
    if part == "validation":
        doubt = "likely too good: it chose the winner, and no test part was held back"
        yield f"Validation {metric}: {ours}{likely} ({doubt})"
    else:
        usual = {"regression": "the mean", "multilabel": "the labels that most rows have"}
        baseline = f"always {usual.get(task, 'the commonest class')}"
        yield f"Test {metric}: {ours}{likely} (baseline, {baseline}: {_score(winner['baseline'], metric)})"
    if n_rows := winner.get("refit_rows"):
        when = "after" if winner["test"] and not winner["test_is_before_refit"] else "before"
        yield f"That score is from {when} the model was trained again, on all {counted(n_rows, 'row')} of its table."
    if positive is not None and {"precision", "recall"} <= winner[part].keys():
        chosen = f" at the threshold {figure(winner['threshold']['probability'])}" if winner.get("threshold") else ""
        figures = ", ".join(f"{name} {figure(winner[part][name])}" for name in ("precision", "recall"))
        yield f"For {quoted(positive)}{chosen}: {figures}."
    if winner.get("beats_baseline") is False:
        yield f"Caution: {NO_BETTER}"


def score_table(winner: Record, metric: str) -> list[list[str]]:
    """A header, and then a row for each metric."""
    parts = [part for part in ("validation", "test", "baseline") if winner[part]]
    names = sorted(winner["validation"], key=lambda name: name != metric)
    return [["", *parts], *([name, *(_score(winner[part], name) for part in parts)] for name in names)]


def _score(scores: Mapping[str, float], metric: str) -> str:
    """A baseline's r2 is a hair below zero, which an exponent would make look meaningful."""
    value = scores.get(metric)
    return figure(0.0 if metric == "r2" and value and abs(value) < 1e-3 else value)
