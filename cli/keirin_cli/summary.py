"""What the commands say of a winner, of a model and of a comparison."""

from collections.abc import Iterator, Mapping

from keirin.errors import printable, quoted
from keirin.model.manifest import NO_BETTER
from keirin_cli.texts import Record, columns, counted, figure


def result(job: Record) -> Iterator[str]:
    """The winner, and its scores beside those of a model that ignores its input."""
    winner, metric = job["winner"], job["metric"]
    spent = f"{counted(job['epochs_trained'], 'epoch')} in {job['seconds']:.1f} s"
    if len(members := winner["members"]) == 1:
        yield f"Winner: {printable(winner['name'])}, at epoch {members[0]['epoch']} (the race took {spent})."
    else:
        yield f"Winner: an ensemble of {len(members)} (the race took {spent})."
        ranked = sorted(members, key=lambda member: -member["weight"])
        rows = [[member["name"], member["epoch"], f"{member['weight']:.3f}"] for member in ranked]
        yield from (f"  {line}" for line in columns([["member", "epoch", "weight"], *rows]))
    if job.get("function"):
        scores = sorted(winner["validation"].items(), key=lambda pair: pair[0] != metric)
        yield from (printable(", ".join(f"{name} {figure(value)}" for name, value in scores)), "")
        return
    if job["spec"].get("smooth"):
        yield f"It was chosen by the Brier score, which is steadier than {metric} on few rows."
    yield from _scores(winner, metric, job["task"], job["spec"]["positive"])


def model(manifest: Record) -> Iterator[str]:
    names = ", ".join(member["name"] for member in manifest["members"])
    yield printable(f"A model of {quoted(manifest['label'])} ({manifest['task']}): {names}.")
    if made := manifest.get("made"):
        data = made["data"]
        digest = f", SHA-256 {data['sha256']}" if data["sha256"] else ""
        source = f"{data['name']} ({counted(data['rows'], 'row')}{digest})"
        yield printable(f"Made at {made['at']} by Keirin {made['version']}, from {source}.")
    for key in ("increasing", "decreasing"):
        yield from [f"It is {key} in {', '.join(map(quoted, manifest[key]))}."] if manifest.get(key) else ()
    yield from _scores(manifest, manifest["metric"], manifest["task"], manifest["positive"])


def comparison(found: Record, first: str, second: str) -> Iterator[str]:
    rows = [["", "first", "second", "difference", "95% interval", "better"]]
    for name, one in found["metrics"].items():
        figures = [figure(one[key]) for key in ("first", "second", "difference")]
        rows.append(
            [name, *figures, _span(None if one["low"] is None else [one["low"], one["high"]]), one["better"] or ""]
        )
    yield from (printable(f"First: {first}. Second: {second}."), "")
    yield from (f"  {line}" for line in columns(rows))
    yield from ("", printable(found["verdict"]))


def _scores(winner: Record, metric: str, task: str, positive: str | None) -> Iterator[str]:
    intervals, part = winner.get("intervals", {}), "test" if winner["test"] else "validation"
    ours = _score(winner[part], metric)
    likely = f", 95% interval {_span(intervals[metric])}" if metric in intervals else ""
    if part == "validation":
        doubt = "likely too good: it chose the winner, and no test part was held back"
        yield f"Validation {metric}: {ours}{likely} ({doubt})"
    else:
        baseline = "always the mean" if task == "regression" else "always the commonest class"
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
    parts = [part for part in ("validation", "test", "baseline") if winner[part]]
    names = sorted(winner["validation"], key=lambda name: name != metric)
    yield ""
    rows = [[name, *(_score(winner[part], name) for part in parts)] for name in names]
    yield from (f"  {line}" for line in columns([["", *parts], *rows]))
    if positive is not None:
        yield f"  The positive class is {quoted(positive)}."
    yield ""


def _span(ends: list[float] | None) -> str:
    return " to ".join(map(figure, ends)) if ends else "-"


def _score(scores: Mapping[str, float], metric: str) -> str:
    """A baseline's r2 is a hair below zero, which an exponent would make look meaningful."""
    value = scores.get(metric)
    return figure(0.0 if metric == "r2" and value and abs(value) < 1e-3 else value)
