"""`keirin.tune`, and the same for the command: send a user's code, race it, and bring the result home."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from keirin import limits
from keirin.errors import InputError, JobError, KeirinError, ServerError, warn_of
from keirin.model.folder import check_destination
from keirin.planning.own_code import plan_code
from keirin.runtime.stack import Stack
from keirin.sdk import racing, run_folder
from keirin.sdk.client import Client, Record
from keirin.sdk.packed_code import Function, PackedCode, packed
from keirin.sdk.progress import watch
from keirin.sdk.result import Result
from keirin.sdk.specs import compose_spec
from keirin.settings import Settings
from keirin.spec.code_schema import load_code_spec
from keirin.spec.hashing import for_hashing
from keirin.tuning.process import MARK

_DIRECTIONS = ("maximize", "minimize")
_TRACEBACK = "Traceback (most recent call last):"


@dataclass(frozen=True, kw_only=True)
class TuneOrder:
    function: Function
    spec: Mapping[str, Any]
    out: Path | None = None
    workers: int | None = None
    fresh: bool = False
    server: str | None = None
    started: float | None = None  # on time.monotonic(): from when `time` counts
    stack: Stack | None = None  # one that was entered early, for a head start


def tune(
    function: Function,
    space: Mapping[str, Any] | None = None,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    spec: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    time: float | str | None = None,
    stop_at: float | None = None,
    seed: int | None = None,
    check: bool = False,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    server: str | None = None,
    name: str | None = None,
    tags: Sequence[str] = (),
    priority: int | None = None,
    webhook: str | None = None,
    on_event: Callable[[Record], object] | None = None,
    progress: bool = True,
) -> Result:
    """Race `function(run)` over a search space, as `keirin tune` does, and return the result.

    Bad input raises `InputError` before any training, and a job that fails raises `JobError`. It warns if a
    definition failed. Each argument is as in `fit`, or is the command's flag of that name, except for these:

    - `function` is the function itself, or its name as `FILE.py:FUNCTION`.
    - `space` takes the place of the spec's search space.
    - `check` first tests that a resumed run equals an unbroken one, and raises `KeirinError` if not.
    """
    if MARK in os.environ:
        raise InputError('keirin.tune was called by the code that it races. Put it under if __name__ == "__main__".')
    keys: dict[str, Any] = {"seed": seed, "name": name, "tags": tags, "priority": priority, "webhook": webhook}
    order = TuneOrder(
        function=function,
        spec=compose_code_spec(spec, space, maximize=maximize, minimize=minimize, time=time, stop_at=stop_at, **keys),
        out=None if out is None else Path(out),
        workers=workers,
        fresh=fresh,
        server=server,
    )
    if check:
        from keirin.sdk.checking import check_resuming

        if not (verdict := check_resuming(order.function, order.spec)).is_equal:
            raise KeirinError(" ".join(verdict.lines))
    tracebacks: list[str] = []
    notices: list[str] = []

    def note(event: Record) -> None:
        if event["event"] == "job.warning":
            notices.append(event["data"]["message"])
        elif event["event"] == "definition.output" and not tracebacks and _TRACEBACK in event["data"]["text"]:
            tracebacks.append("".join(event["data"]["text"].partition(_TRACEBACK)[1:]))
        if on_event:
            on_event(event)

    try:
        result = carry_out(order, lambda client, job: watch(client, job, note, is_wanted=progress))
    except JobError as error:
        for text in tracebacks:
            error.add_note(f"In the worker:\n{text}")
        raise
    warn_of([*notices, *failures(result.leaderboard)], stacklevel=2)
    return result


def failures(definitions: list[Record]) -> list[str]:
    """A sentence on those that failed, if any did."""
    failed = [one for one in definitions if one["status"] == "failed"]
    counted = f"{len(failed):,} of {len(definitions):,} definitions failed."
    return [f"{counted} {one['name']} {one['reason']}." for one in failed[:1]]


def compose_code_spec(
    spec: Mapping[str, Any] | str | os.PathLike[str] | None, space: Mapping[str, Any] | None = None, **keys: Any
) -> dict[str, Any]:
    """A spec, from a file or as given, with a space and single settings laid over it."""
    composed = compose_spec(spec, **keys)
    if keys["maximize"] or keys["minimize"]:
        composed = {key: value for key, value in composed.items() if keys.get(key, True) or key not in _DIRECTIONS}
    if space is not None and isinstance(composed.get("search") or {}, Mapping):
        composed["search"] = {**(composed.get("search") or {}), "space": space}
    plain: dict[str, Any] = _plain(composed)
    return plain


def _plain(value: Any) -> Any:
    """With lists for tuples, ranges and arrays, and Python's numbers for numpy's. The schema refuses what is left."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value[: limits.DEFINITIONS + 1]]
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def carry_out(order: TuneOrder, follow: Callable[[Client, Record], Record]) -> Result:
    """If this is interrupted, the same order goes on from there, so long as the code is the same."""
    started = order.started or monotonic()
    with ExitStack() as stack:
        place = order.server or order.stack or stack.enter_context(Stack())
        racing.check_workers(order.workers)
        if order.out is not None:
            check_destination(order.out, "result")
        code = stack.enter_context(packed(order.function, travels=bool(order.server)))
        whole = {**order.spec, "function": code.function}
        plan_code(spec := load_code_spec(whole))
        what = [code.identity, for_hashing(spec), order.server]
        home = stack.enter_context(run_folder.claimed(Settings.from_environment(), what, ()))
        client = stack.enter_context(racing.connected(place, home, spec, workers=order.workers, fresh=order.fresh))
        job = _earlier_job(client, home) or _submit(client, code, whole, home, started)
        run_folder.note_job(home, job["id"])
        return Result(client, racing.race(client, job, lambda job: follow(client, job)), order.out)


def _earlier_job(client: Client, home: Path) -> Record | None:
    """The one that an interrupted run made, unless someone has since cancelled or deleted it."""
    if (job_id := run_folder.noted_job(home)) is None:
        return None
    try:
        if (job := client.get(job_id))["status"] != "cancelled":
            return job
    except ServerError as error:
        if error.status != 404:
            raise
    return None


def _submit(client: Client, code: PackedCode, spec: Mapping[str, Any], home: Path, started: float) -> Record:
    path = f"/v1/code/{code.digest}"
    try:
        client._api.request("GET", path)
    except ServerError as error:
        if error.status != 404:
            raise
        client._api.request("PUT", path, files={"file": ("code.zip", code.file)})
    key = f"{run_folder.request_key(home)}-{code.digest}-{run_folder.noted_job(home)}"
    headers = {"Idempotency-Key": key, "Keirin-Seconds-Spent": f"{monotonic() - started:.3f}"}
    return client._api.json("POST", f"{path}/jobs", json=spec, headers=headers)
