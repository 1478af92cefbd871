"""`keirin.fit`, and the same for the command: start a stack or use a server, race, and bring the model home."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from keirin.data.files.listing.sources import holds_files
from keirin.data.options import FOLDED_LONGER_WITHOUT_REFIT, FOLDS_BELOW, FOLDS_BELOW_FOR_ENSEMBLES, DatasetOptions
from keirin.data.uploads import as_file
from keirin.errors import InputError, JobError, warn_of
from keirin.model.bundle import Bundle
from keirin.model.folder import check_destination
from keirin.model.manifest import NO_BETTER, Manifest
from keirin.model.names import is_model_id
from keirin.runtime.stack import Stack
from keirin.sdk import racing, run_folder
from keirin.sdk.client import Client, Record
from keirin.sdk.download import Winner, download_models
from keirin.sdk.locating import id_on_server
from keirin.sdk.progress import busy, watch
from keirin.sdk.specs import compose_spec
from keirin.settings import Settings
from keirin.spec.hashing import for_hashing
from keirin.spec.schemas import load_spec

if TYPE_CHECKING:
    from keirin.model.estimator import Model

Follow = Callable[[Client, Record, Record], Record]  # gets the dataset and the job, and waits for the job


@dataclass(frozen=True, kw_only=True)
class FitOrder:
    data: Any  # this and the next are paths or Frames
    test: Any = None
    options: DatasetOptions
    spec: Mapping[str, Any]
    out: Path | None = None
    workers: int | None = None
    fresh: bool = False
    server: str | None = None
    started: float | None = None  # on time.monotonic(): from when `time` counts
    stack: Stack | None = None  # one that was entered early, for a head start


def fit(
    data: Any,
    label: Any = None,
    *,
    test: Any = None,
    drop: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
    weight: str | None = None,
    group: str | None = None,
    order_by: str | None = None,
    folds: int | None = None,
    no_test: bool = False,
    encoding: str | None = None,
    read_as: str | None = None,
    image_size: int | str | Sequence[int] | None = None,
    channels: int | None = None,
    task: str | None = None,
    spec: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    time: float | str | None = None,
    stop_at: float | None = None,
    metric: str | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    increasing: Sequence[str] = (),
    decreasing: Sequence[str] = (),
    ensemble: bool = False,
    no_refit: bool = False,
    families: Sequence[str] = (),
    start_from: str | os.PathLike[str] | None = None,
    seed: int | None = None,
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
) -> "Model":
    """Race models on some data, as `keirin fit` does, and return the winner.

    After an interrupt, the same call goes on where it stopped. Bad input raises `InputError` before any training,
    and a job that fails raises `JobError`. What the command prints as a warning is a `UserWarning` here. Each
    argument is the command's flag of that name, except for these:

    - `data` is a path, a table of pandas, Polars or Arrow, a 2-D array, a sparse matrix, or a list of dicts, lists
      or texts.
    - `label` is a column's name, or the labels themselves, as in `fit(X, y)`. For several labels to a row, `y` has a
      list for each row, or a column of 0 and 1 for each label.
    - `test` takes all that `data` does, or a pair `(X_test, y_test)`.
    - `kinds` is a dict of column to kind. `drop`, `increasing`, `decreasing`, `families` and `tags` are lists.
    - `spec` is a job spec, as a dict or a path.
    - `out` is a folder to save the model in. Without it, nothing is saved.
    - `server` is a URL, whose token is in `KEIRIN_TOKEN`. `KEIRIN_URL` is not read.
    - `on_event` is called with each event, as a dict of `id`, `event`, `data` and `time`.
    - `progress` shows the live leaderboard in a notebook or on a terminal.
    """
    from keirin.model.estimator import Model
    from keirin.sdk.labelling import labelled

    data, label, test, implied_task = labelled(data, label, test)
    task = task or implied_task
    columns = {"label": label, "weight": weight, "group": group, "order_by": order_by}
    of_files = {"read_as": read_as, "image_size": image_size, "channels": channels}
    settings = {"metric": metric, "seed": seed, "ensemble": ensemble, "families": families, "start_from": start_from}
    settings |= {"name": name, "tags": tags, "priority": priority, "webhook": webhook}
    promises = {"threshold": threshold, "increasing": increasing, "decreasing": decreasing}
    order = FitOrder(
        data=data,
        test=test,
        options=DatasetOptions.of(
            task=task, drop=drop, kinds=kinds, folds=folds, no_test=no_test, encoding=encoding, **columns, **of_files
        ),
        spec=compose_spec(
            spec, time=time, stop_at=stop_at, no_refit=no_refit, positive=positive, **settings, **promises
        ),
        out=None if out is None else Path(out),
        workers=workers,
        fresh=fresh,
        server=server,
    )

    spinner = ExitStack()

    def follow(client: Client, dataset: Record, job: Record) -> Record:
        spinner.close()
        warn_of(dataset["warnings"], stacklevel=5)
        return follow_tree(client, job, lambda one: watch(client, one, note, is_wanted=progress))

    def note(event: Record) -> None:
        if event["event"] == "job.warning":
            warn_of([event["data"]["message"]], stacklevel=11)
        if on_event:
            on_event(event)

    if order.spec.get("labels") or order.spec.get("datasets"):
        raise InputError("This returns one model. For several labels or datasets, use the command or a Client.")
    with spinner:
        spinner.enter_context(busy("Reading the data…", is_wanted=progress))
        bundle = carry_out(order, follow)[1][0].bundle
    warn_of([NO_BETTER] if bundle.manifest.beats_baseline is False else [], stacklevel=2)
    return Model(bundle)


def carry_out(order: FitOrder, follow: Follow) -> tuple[Record, list[Winner]]:
    """Return the finished job and its models. If this is interrupted, the same order goes on from there."""
    started = order.started or monotonic()
    with ExitStack() as stack:
        place = order.server or order.stack or stack.enter_context(Stack())
        files = [None if given is None else stack.enter_context(as_file(given)) for given in (order.data, order.test)]
        spec = load_spec({**order.spec, "dataset": "-"})
        if order.server and spec.start_from:
            spec = replace(spec, start_from=id_on_server(spec.start_from, order.server) or spec.start_from)
        racing.check_workers(order.workers)
        if order.out is not None and not (spec.labels or spec.datasets):
            check_destination(order.out)
        settings = Settings.from_environment()
        order.options.check(has_test_file=order.test is not None)
        options = {key: value for key, value in order.options.to_json().items() if key not in ("parent", "like")}
        options["label"] = options["label"] or next(iter(spec.labels), None)
        folds_below = FOLDS_BELOW_FOR_ENSEMBLES if spec.ensemble else FOLDS_BELOW
        options["folds_below"] = folds_below * FOLDED_LONGER_WITHOUT_REFIT
        earlier = _earlier_model(spec.start_from, order.server)
        what = [options, for_hashing(spec), order.server, earlier and earlier.files]
        home = stack.enter_context(run_folder.claimed(settings, what, files))
        client = stack.enter_context(racing.connected(place, home, spec, workers=order.workers, fresh=order.fresh))

        key, job_spec = run_folder.request_key(home), dict(order.spec)
        if spec.may_refit and not run_folder.is_from_before_refits(key):
            options["folds_below"] = folds_below
        if source := spec.start_from:
            start = client.import_model(source, idempotency_key=key) if earlier else client._model(source)
            job_spec["start_from"] = start["id"]
            if files[0] and holds_files(files[0]):
                options |= {key: value for key, value in _reading_of(start).items() if options[key] is None}
        dataset = client.upload(files[0], test=files[1], **options, idempotency_key=key)
        job = _submit(client, dataset, job_spec, key, monotonic() - started)
        run_folder.note_job(home, job["id"])
        try:
            job = racing.race(client, job, partial(follow, client, dataset))
        except JobError as error:  # the store may be about to go, and with it what the other parts have won
            kept = download_models(client, error.job, order.data, order.out) if order.out else []
            notes = [f"The model of job {won.job['id']}, which succeeded, is in {won.folder}." for won in kept]
            warn_of(notes, stacklevel=3)
            raise
        return job, download_models(client, job, order.data, order.out)


def follow_tree(client: Client, job: Record, follow: Callable[[Record], Record]) -> Record:
    """Follow each race of a job in turn. If one fails, the job's own error says which."""
    for child in job["children"]:
        with suppress(JobError):
            follow_tree(client, client.get(child), follow)
    return client.wait(job) if job["children"] else follow(job)


def _earlier_model(start_from: str | None, server: str | None) -> Manifest | None:
    """The manifest of the model to start from, unless that is on the server."""
    if start_from is None or (server and is_model_id(start_from)):
        return None
    if is_model_id(start_from):
        raise InputError.at("start_from", f"{start_from} is on a server. Give --server, or the model's folder.")
    return Bundle.read(Path(start_from)).manifest


def _reading_of(model: Record) -> dict[str, Any]:
    """The options with which files are read as the model's own were."""
    options = {} if model.get("kind", "table") == "table" else {"read_as": model["kind"]}
    if image := model.get("image"):
        options |= {"image_size": [image["width"], image["height"]], "channels": image["channels"]}
    return options


def _submit(client: Client, dataset: Record, spec: Mapping[str, Any], key: str, seconds_spent: float) -> Record:
    """The job that an earlier run made, unless someone has since cancelled it or deleted its model."""
    whole, spent = {**spec, "dataset": dataset["id"]}, {"Keirin-Seconds-Spent": f"{seconds_spent:.3f}"}
    jobs = (client._submit(whole, {"Idempotency-Key": f"{key}-{dataset['id']}-{n}", **spent}) for n in count())
    return next(job for job in jobs if job["status"] != "cancelled" and (job["model"] or not job["winner"]))
