"""Requests and run folders are known by a spec's hash, so a spec that a release took must keep the form it had."""

from typing import Any

from keirin.families import load_family
from keirin.spec.records import JobSpec


def for_hashing(spec: JobSpec) -> dict[str, Any]:
    record = spec.to_json()
    for definition in (one for part in (record, *record["stages"]) for one in part["definitions"] or ()):
        later = () if spec.code else load_family(definition["family"]).later_params.items()
        definition["params"] = dict(item for item in definition["params"].items() if item not in later)
    return record
