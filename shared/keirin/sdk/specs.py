"""Puts a job's spec together from a file or a mapping, and the flags or arguments that overrule it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keirin.model.names import is_model_id
from keirin.sdk.reports import read_report
from keirin.spec.files import parse_seconds, read_spec_file


def compose_spec(
    spec: Mapping[str, Any] | str | os.PathLike[str] | None,
    *,
    time: float | str | None,
    stop_at: float | None,
    no_refit: bool = False,
    **keys: Any,
) -> dict[str, Any]:
    """A spec, from a file or as given, with single settings laid over it."""
    composed: dict[str, Any] = read_spec_file(Path(spec)) if isinstance(spec, str | os.PathLike) else dict(spec or {})
    composed.pop("dataset", None)  # the data given to fit takes its place
    keys |= {"time": time, "positive": None if keys.get("positive") is None else str(keys["positive"])}
    keys["ensemble"] = True if keys.get("ensemble") else None  # a flag left off does not overrule the spec
    keys["refit"] = False if no_refit else None
    for key in ("families", "increasing", "decreasing", "tags"):
        listed = [keys[key]] if isinstance(keys.get(key), str) else list(keys.get(key) or ())
        keys[key] = list(map(str, listed)) or None  # an array's columns go by their numbers
    keys["start_from"] = keys.get("start_from") and os.fspath(keys["start_from"])
    composed |= {key: value for key, value in keys.items() if value is not None}
    composed = dict(_as_the_api_takes_it(composed))
    if stop_at is not None and isinstance(composed.get("race", {}), Mapping):
        composed["race"] = {**composed.get("race", {}), "stop_at": stop_at}
    return composed


def _as_the_api_takes_it(spec: Any) -> Any:
    """Here a time may be text such as 5m, and a report a file. What has another shape is left for the schema."""
    if not isinstance(spec, Mapping):
        return spec
    spec = dict(spec)
    if isinstance(spec.get("time"), str):
        spec["time"] = parse_seconds(spec["time"])
    for key, inner in (("from_report", "report"), ("search", "affinity")):
        report = spec[key].get(inner) if isinstance(spec.get(key), Mapping) else None
        if isinstance(report, str | os.PathLike) and not is_model_id(os.fspath(report)):
            spec[key] = {**spec[key], inner: read_report(Path(report))}
    if isinstance(spec.get("stages"), list):
        spec["stages"] = list(map(_as_the_api_takes_it, spec["stages"]))
    return spec
