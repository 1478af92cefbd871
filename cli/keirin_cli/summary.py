"""What the commands say of a winner, of a model and of a comparison."""

from collections.abc import Iterator

from keirin.errors import printable, quoted
from keirin.formatting import columns, counted, figure, span
from keirin.model import summary
from keirin_cli.texts import Record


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
    yield from summary.origin(manifest)
    yield from _scores(manifest, manifest["metric"], manifest["task"], manifest["positive"])


def comparison(found: Record, first: str, second: str) -> Iterator[str]:
    rows = [["", "first", "second", "difference", "95% interval", "better"]]
    for name, one in found["metrics"].items():
        figures = [figure(one[key]) for key in ("first", "second", "difference")]
        rows.append(
            [name, *figures, span(None if one["low"] is None else [one["low"], one["high"]]), one["better"] or ""]
        )
    yield from (printable(f"First: {first}. Second: {second}."), "")
    yield from (f"  {line}" for line in columns(rows))
    yield from ("", printable(found["verdict"]))


def _scores(winner: Record, metric: str, task: str, positive: str | None) -> Iterator[str]:
    yield from summary.findings(winner, metric, task, positive)
    yield ""
    yield from (f"  {line}" for line in columns(summary.score_table(winner, metric)))
    if positive is not None:
        yield f"  The positive class is {quoted(positive)}."
    yield ""
