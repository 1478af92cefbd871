"""Records in words. Users' text passes through `printable`, so that a terminal shows it and never obeys it."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from keirin.errors import printable, quoted
from keirin.formatting import columns as columns
from keirin.formatting import counted as counted
from keirin.formatting import figure as figure

Record = Mapping[str, Any]

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}
_FORMATS = {"excel": "workbook", "frame": "DataFrame", "json": "JSON", "jsonl": "JSON Lines", "parquet": "Parquet"}
_MOST_CLASSES = 6


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2)


def minute(moment: str) -> str:
    """Of a time as the API spells it."""
    return moment[:16].replace("T", " ")


def reading(profile: Record, *, source: str, label_was_given: bool) -> Iterator[str]:
    """How a file was read."""
    if profile["kind"] == "table":
        yield from _reading_of_table(profile, source, label_was_given)
    else:
        form, noun = profile["format"], profile["kind"].removesuffix("s").replace("audio", "sound")
        if profile["kind"] == "images":
            how = f"as {form['width']}x{form['height']} in {'grey' if form['channels'] == 1 else 'colour'}"
        elif profile["kind"] == "audio":
            how = f"in one channel at {form['rate']:,} Hz"
        else:
            what, unit = ("text", " bytes") if form.get("text") else ("raw bytes", "")
            how = f"as {what}, at most the first {form['bytes']:,}{unit} of each"
        yield f"Read {printable(source)}: {counted(profile['rows'], noun)}, {how}."
        yield f"The folders are the classes. Task: {profile['task']}{_classes(profile['classes'])}."
    if parts := profile.get("parts"):
        yield _rows(profile, parts)
    yield from (f"Warning: {printable(warning)}" for warning in profile["warnings"])


def skipped(profile: Record, *, most: int | None = None) -> list[str]:
    """The files that were left out, each with the reason."""
    listed = profile["skipped"][:most]
    n_more = profile["format"].get("skipped", 0) - len(listed)
    advice = "; `keirin inspect` lists more" if len(listed) < len(profile["skipped"]) else ""
    lines = [f"Skipped {printable(entry['file'])}: {printable(entry['reason'])}" for entry in listed]
    return lines + [f"Skipped {n_more:,} more{advice}."] * (n_more > 0)


def bytes_read(definitions: Iterable[Record]) -> Iterator[str]:
    for d in definitions:
        if d.get("bytes_seen"):
            yield f"{printable(d['name'])}: trained on {d['bytes_seen']:,} bytes, {d['bytes_per_second']:,} a second"


def findings(job: Record, definitions: Sequence[Record], front: Sequence[Record]) -> Iterator[str]:
    """What the search screened, the Pareto front, and what the evaluators measured."""
    if (searched := job["searched"]) and searched["screened"]:
        yield f"Screened {searched['screened']:,} proposals, of which {searched['refused']:,} were refused."
    if front:
        objectives = job["spec"]["objectives"]
        rows = [[d["name"], figure(d["score"]), *(f"{d['measures'][name]:,}" for name in objectives)] for d in front]
        yield from columns([["Pareto front", job["metric"], *objectives], *rows])
    rows = []
    for d in definitions:
        for e in d["evaluations"]:
            outcome = ["failed", e["error"]] if e["error"] else [e["latency"], figure(e["score"])]
            rows.append([d["name"], e["runtime"], e["queue"], *outcome])
    if rows:
        yield from columns([["Finalist", "runtime", "queue", "ms a row", job["metric"]], *rows])


def _reading_of_table(profile: Record, source: str, label_was_given: bool) -> Iterator[str]:
    size = f"{counted(profile['rows'], 'row')}, {counted(len(profile['columns']), 'column')}"
    yield f"Read {printable(source)}: {size} ({', '.join(_saved_as(profile['format']))})."

    chosen = "" if label_was_given else ", the last column (--label picks another)"
    yield f"Label: {quoted(profile['label'])}{chosen}. Task: {profile['task']}{_classes(profile['classes'])}."

    features = [column for column in profile["columns"] if column["role"] == "feature"]
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(column["kind"] for column in features).most_common())
    n_gappy = sum(column["missing"] > 0 for column in features)
    gaps = f"; {n_gappy} with missing values" if n_gappy else ""
    dropped = ", ".join(quoted(column["name"]) for column in profile["columns"] if column["role"] == "dropped")
    yield f"Features: {kinds}{gaps}." + (f" Dropped: {dropped}." if dropped else "")


def _saved_as(form: Record) -> Iterator[str]:
    if "packed" in form:
        yield f"{quoted(form['member'])} in a zip" if "member" in form else form["packed"]
    match form.get("type", "csv"):
        case "csv":
            yield form["encoding"]
            yield _SEPARATORS.get(form["separator"], quoted(form["separator"]))
        case "libsvm":
            yield f"libsvm with {counted(form['fields'], 'field')}" if "fields" in form else "sparse libsvm"
        case other:
            yield _FORMATS.get(other, printable(other))
    if "sheet" in form:
        yield f"sheet {quoted(form['sheet'])}"
    if not form["header"]:
        yield "no header"
    if form["decimal"] == ",":
        yield "decimal commas"


def _rows(profile: Record, parts: Mapping[str, int]) -> str:
    if parts.get("folds", 1) > 1:
        learning = f"{parts['validation']:,} to train on and validate in {parts['folds']} folds"
    else:
        learning = f"{parts['train']:,} to train on, {parts['validation']:,} to validate"
    uses = {"group": "Grouped by", "order_by": "Ordered by", "weight": "Weighted by"}
    notes = "".join(f" {words} {quoted(profile[key])}." for key, words in uses.items() if profile.get(key))
    noun = "Rows" if profile["kind"] == "table" else profile["kind"].replace("audio", "sounds").capitalize()
    return f"{noun}: {learning}, {format(parts['test'], ',') if parts['test'] else 'none'} to test.{notes}"


def _classes(counts: Mapping[str, int]) -> str:
    if len(counts) > _MOST_CLASSES:
        return f", {len(counts):,} classes"
    return "".join(f", {quoted(name)} ({count:,})" for name, count in counts.items())


def parameters(params: Record, importance: Mapping[str, float]) -> list[str]:
    """The winner's, each with how much it mattered, if that is known."""
    rows = [["parameter", "winner", "importance" if importance else ""]]
    for name in dict.fromkeys([*importance, *params]):
        value = json.dumps(params[name], ensure_ascii=False) if name in params else "-"
        share = importance.get(name)
        rows.append([name, value, "" if share is None else f"{share:4.0%} {'█' * round(20 * share)}"])
    return [*(f"  {line}" for line in columns(rows)), ""] if len(rows) > 1 else []


def tuned(folder: str) -> str:
    return f"The result is in {printable(folder)}. Its report.html shows each parameter against the score."


def saved(folder: str, data: str = "DATA") -> Iterator[str]:
    yield f"The model is in {printable(folder)}. To predict:"
    yield f"  {printable(shlex.join(['keirin', 'predict', folder, data]))}"
