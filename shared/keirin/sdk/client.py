"""The Python client of the HTTP API. Records come back as the dicts that the API returns."""

import io
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from keirin import limits
from keirin.data.files.listing.members import Region
from keirin.data.options import DatasetOptions, parse_image_size
from keirin.data.uploads import as_file, as_paths
from keirin.errors import InputError, JobError, ServerError, quoted, warn_of
from keirin.model.bundle import Bundle
from keirin.model.folder import check_destination, write_folder
from keirin.model.names import ALIAS_RULE, is_alias
from keirin.model.question import Question
from keirin.sdk.connection import Connection, patiently
from keirin.settings import DEFAULT_PORT

Record = dict[str, Any]
Subject = str | Mapping[str, Any]  # an id, the start of one, a model's alias, or a record

_COLLECTIONS = {"ds": "datasets", "job": "jobs", "mdl": "models"}
_START_OF_AN_ID = re.compile(r"(ds|job|mdl)_[0-9A-Z]{1,25}")


class Client:
    """Talks to a server. `url` and `token` default to `KEIRIN_URL` and `KEIRIN_TOKEN`.

    Records come back as the dicts that the API returns. Wherever a method takes an id, it also takes the record, the
    start of the id or a model's alias, and a job stands for its winner. Bad input raises `InputError`, and any other
    refusal `ServerError`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        token = (token or os.environ.get("KEIRIN_TOKEN", "")).strip()
        if not token:
            raise InputError("There is no token. Set KEIRIN_TOKEN to the one that `keirin up` printed.")
        self._api = Connection(url or os.environ.get("KEIRIN_URL") or f"http://127.0.0.1:{DEFAULT_PORT}", token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, as leaving a `with` block does."""
        self._api.close()

    def upload(
        self,
        data: Any,
        label: str | None = None,
        *,
        test: Any = None,
        task: str | None = None,
        drop: Sequence[str] = (),
        kinds: Mapping[str, str] | None = None,
        weight: str | None = None,
        group: str | None = None,
        order_by: str | None = None,
        folds: int | None = None,
        folds_below: int | None = None,
        no_test: bool = False,
        encoding: str | None = None,
        read_as: str | None = None,
        image_size: int | str | Sequence[int] | None = None,
        channels: int | None = None,
        seed: int | None = None,
        idempotency_key: str | None = None,
    ) -> Record:
        """Make a dataset of a file, a folder, a DataFrame or an array, and return it once it is ready."""
        columns = {"label": label, "weight": weight, "group": group, "order_by": order_by}
        options = DatasetOptions.of(drop=drop, kinds=kinds)
        single = {**columns, "task": task, "no_test": "true" if no_test else None, "seed": seed, "encoding": encoding}
        single |= {"folds": folds, "folds_below": folds_below, "read_as": read_as, "channels": channels}
        single["image_size"] = None if image_size is None else "x".join(map(str, parse_image_size(image_size)))
        repeated = {"drop": list(options.drop), "kind": [f"{name}={kind}" for name, kind in options.kinds.items()]}
        form, sent = _form(single) | repeated, {"file": data, "test": test}
        with ExitStack() as opened:
            files = {key: _part(opened, given) for key, given in sent.items() if given is not None}
            dataset = self._api.json("POST", "/v1/datasets", data=form, files=files, headers=_keyed(idempotency_key))
        return self._once_ready(dataset)

    def add_files(
        self, dataset: Subject | None, files: Any, class_name: str | None = None, *, part: str | None = None
    ) -> Record:
        """Make a new dataset of an earlier one's files, if any, and these: a file, an archive, a folder, or a list.

        Without `class_name`, they must hold a folder for each class.
        """
        if (paths := as_paths(files)) is None:
            raise InputError(f"Expected a path or a list of paths, not {type(files).__name__}.")
        form = _form({"from": dataset and self._whole_id(dataset), "class": class_name, "part": part})
        with ExitStack() as opened:
            return self._once_ready(self._api.json("POST", "/v1/datasets", data=form, files=_parts(opened, paths)))

    def submit(
        self,
        dataset: Subject,
        spec: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        **keys: Any,
    ) -> Record:
        """Start a job. Its spec is `spec` and `keys` together; a whole spec may stand in for `dataset`."""
        named = (
            dataset if isinstance(dataset, Mapping) and "id" not in dataset else {"dataset": self._whole_id(dataset)}
        )
        return self._submit({**(spec or {}), **named, **keys}, _keyed(idempotency_key))

    def wait(self, job: Subject, on_event: Callable[[Record], object] | None = None) -> Record:
        """Return the job once it has succeeded; raise JobError if it fails or is cancelled."""
        record, seen = self._job(job), 0
        while True:
            for event in self.events(record, after=seen):
                seen = event["id"]
                if on_event:
                    on_event(event)
            record = patiently(partial(self.get, record))
            if record["status"] not in ("queued", "running", "paused"):
                break
            time.sleep(0.5)  # a proxy may end a stream early, and as cleanly as the job's end does
        if record["status"] != "succeeded":
            raise JobError(record)
        return record

    def events(self, job: Subject, *, after: int = 0, follow: bool = True) -> Iterator[Record]:
        """Yield the job's events, each with `id`, `event`, `data` and `time`, until it ends.

        A broken stream is picked up again, for up to two minutes.
        """
        return self._api.events(self._path("jobs", job, "events"), after=after, follow=follow)

    def get(self, subject: Subject) -> Record:
        """The current record of a dataset, job or model."""
        return self._api.json("GET", self._path(_collection(subject), subject))

    def update(self, subject: Subject, **changes: Any) -> Record:
        """Change the `name` of a dataset, job or model, or a job's `tags` or `priority`."""
        return self._api.json(
            "PATCH", self._path(_collection(subject), subject), content=_encoded(changes), headers=_JSON
        )

    def delete(self, subject: Subject) -> None:
        """Delete a dataset, job or model."""
        self._api.request("DELETE", self._path(_collection(subject), subject))

    def datasets(self, *, q: str | None = None) -> list[Record]:
        """All datasets, newest first, or those that hold all the words in `q`."""
        return self._all("/v1/datasets", q=q)

    def jobs(
        self,
        *,
        status: str | Sequence[str] = (),
        tag: str | Sequence[str] = (),
        label: str | None = None,
        q: str | None = None,
        parent: Subject | None = None,
    ) -> list[Record]:
        """Those with any such status, all these tags, and all the words in `q`. `parent="none"` leaves out parts."""
        return self._all("/v1/jobs", status=status, tag=tag, label=label, q=q, parent=parent and self._whole_id(parent))

    def models(self, *, q: str | None = None) -> list[Record]:
        """All models, newest first, or those that hold all the words in `q`."""
        return self._all("/v1/models", q=q)

    def aliases(self) -> list[Record]:
        """All aliases, each with its history."""
        return self._all("/v1/aliases")

    def alias(self, name: str) -> Record:
        """Its `model`, the `previous` one, and its `history`."""
        return self._api.json("GET", _alias_path(name))

    def set_alias(self, name: str, model: Subject) -> Record:
        """Let `name` stand for a model, or for a job's winner."""
        return self._api.json("PUT", _alias_path(name), json={"model": self._model_id(model)})

    def rollback_alias(self, name: str) -> Record:
        """Undo the alias's latest move."""
        return self._api.json("POST", _alias_path(name, "rollback"))

    def delete_alias(self, name: str) -> None:
        """Delete the alias and its history."""
        self._api.request("DELETE", _alias_path(name))

    def me(self) -> Record:
        """The token's `owner` and `scopes`, and the owner's `webhook_secret`."""
        return self._api.json("GET", "/v1/me")

    def definitions(self, job: Subject) -> list[Record]:
        """The job's definitions, in the order submitted."""
        return self._all(self._path("jobs", job, "definitions"))

    def definition(self, job: Subject, name: str) -> Record:
        """One definition, with its `curve`."""
        return self._api.json("GET", self._path("jobs", job, "definitions", name))

    def pareto(self, job: Subject) -> list[Record]:
        """The definitions that no other beats in score and every objective."""
        return self._api.json("GET", self._path("jobs", job, "pareto"))["items"]  # type: ignore[no-any-return]

    def report(self, job: Subject) -> str:
        """The job's report, as CSV."""
        return self._report(job, "report.csv").decode()

    def pause(self, job: Subject) -> Record:
        """Pause the job, once the epochs under way have ended."""
        return self._api.json("POST", self._path("jobs", job, "pause"))

    def resume(self, job: Subject) -> Record:
        """Let a paused job go on."""
        return self._api.json("POST", self._path("jobs", job, "resume"))

    def cancel(self, job: Subject) -> Record:
        """End the job for good."""
        return self._api.json("POST", self._path("jobs", job, "cancel"))

    def pack(self, job: Subject, definition: str | None = None) -> Record:
        """Make a model of a kept definition, or of the best so far, and return it once it is ready."""
        body = {} if definition is None else {"definition": definition}
        return self._once_ready(self._api.json("POST", self._path("jobs", job, "models"), json=body))

    def predict(
        self,
        model: Subject,
        data: Any,
        *,
        encoding: str | None = None,
        explain: int | None = None,
        interval: float | None = None,
        threshold: float | None = None,
    ) -> list[Record]:
        """For each row of a file, a DataFrame, an array or a list of dicts: `prediction` and `probabilities`.

        A model of images or files takes a file, an archive, a folder or a list of them, and also gives `file`.
        """
        question = Question(explain=explain, interval=interval, threshold=threshold).to_json()
        predictions: list[Record] = self._ask(model, "predict", data, encoding, **question)["predictions"]
        return predictions

    def evaluate(self, model: Subject, data: Any, *, encoding: str | None = None) -> Record:
        """Score the model on labelled rows: `rows`, `unlabelled`, `unseen` and `metrics`."""
        return self._ask(model, "evaluate", data, encoding)

    def compare(self, first: Subject, second: Subject, data: Any, *, encoding: str | None = None) -> Record:
        """Two models on the same labelled rows: `rows`, `metric`, `better`, `verdict` and `metrics`."""
        return self._ask(first, "compare", data, encoding, other=self._model_id(second))

    def import_model(
        self, path: str | os.PathLike[str], *, name: str | None = None, idempotency_key: str | None = None
    ) -> Record:
        """Put a model's folder, or a zip of it, on the server."""
        form, file = _form({"name": name}), ("model.zip", Bundle.read(Path(path)).zip())
        return self._api.json("POST", "/v1/models", data=form, files={"file": file}, headers=_keyed(idempotency_key))

    def download(self, model: Subject, out: str | os.PathLike[str] = "model") -> Path:
        """Write the model's folder, which `keirin.load` opens."""
        check_destination(Path(out))
        write_folder(Path(out), self._bundle(model).all_files())
        return Path(out)

    def _submit(self, spec: Mapping[str, Any], headers: Mapping[str, str]) -> Record:
        return self._api.json("POST", "/v1/jobs", content=_encoded(spec), headers={**headers, **_JSON})

    def _job(self, job: Subject) -> Record:
        return self._api.json("GET", self._path("jobs", job))

    def _model(self, model: Subject) -> Record:
        return self.get(self._model_id(model))

    def _report(self, job: Subject, name: str) -> bytes:
        return self._api.request("GET", self._path("jobs", job, name)).content

    def _validation(self, model: Subject) -> bytes:
        return self._api.request("GET", self._path("models", self._model_id(model), "validation.csv")).content

    def _bundle(self, model: Subject) -> Bundle:
        archive = self._api.request("GET", self._path("models", self._model_id(model), "download")).content
        return Bundle.unzip(io.BytesIO(archive), "the download")

    def _model_id(self, model: Subject) -> str:
        """A job stands for its winner."""
        if not _id(model).startswith("job_"):
            return self._whole_id(model)
        job = self.get(model)
        if job.get("function"):
            raise InputError(
                f"Job {job['id']} raced your own code, so it has no model. `keirin download` saves its result."
            )
        if job["model"] is None:
            raise InputError(f"Job {job['id']} has no model; its status is {job['status']}.")
        return str(job["model"])

    def _ask(self, model: Subject, action: str, data: Any, encoding: str | None, **fields: Any) -> Record:
        path = self._path("models", self._model_id(model), action)
        paths = as_paths(data)
        if paths is None and isinstance(data, list | tuple | Mapping):
            rows = [data] if isinstance(data, Mapping) else data
            answer = self._api.json("POST", path, content=_encoded({"rows": rows, **fields}), headers=_JSON)
        else:
            with ExitStack() as opened:
                files = _parts(opened, paths) if paths else {"file": _part(opened, data)}
                answer = self._api.json("POST", path, data=_form({"encoding": encoding, **fields}), files=files)
        warn_of(answer.pop("warnings", ()), stacklevel=3)
        return answer

    def _path(self, collection: str, subject: Subject, *rest: str) -> str:
        prefix = next(prefix for prefix, name in _COLLECTIONS.items() if name == collection)
        if not _id(subject).startswith(f"{prefix}_") and not (collection == "models" and is_alias(_id(subject))):
            raise InputError(f"{quoted(_id(subject))} is not the id of a {collection.removesuffix('s')} ({prefix}_…).")
        return "/".join(["/v1", collection, *(quote(part, safe="") for part in (self._whole_id(subject), *rest))])

    def _whole_id(self, subject: Subject) -> str:
        """The start of an id will do, if no other starts like it."""
        if not _START_OF_AN_ID.fullmatch(start := _id(subject)):
            return start
        collection = _collection(start)
        page = self._api.json("GET", f"/v1/{collection}", params={"q": start, "limit": 20})
        found: list[str] = [one["id"] for one in page["items"] if one["id"].startswith(start)]
        if len(found) > 1 or page["next"]:
            raise InputError(
                f"Several {collection} start with {start}, such as {' and '.join(found[:2])}. Give more of it."
            )
        if not found:
            raise ServerError(f"There is no {collection.removesuffix('s')} whose id starts with {start}.", status=404)
        return found[0]

    def _all(self, path: str, **filters: Any) -> list[Record]:
        query = {"limit": 1000} | {key: value for key, value in filters.items() if value is not None}
        page = self._api.json("GET", path, params=query)
        items: list[Record] = page["items"]
        while page["next"] is not None:
            page = self._api.json("GET", path, params=query | {"cursor": page["next"]})
            items += page["items"]
        return items

    def _once_ready(self, record: Record) -> Record:
        while record["status"] in ("preparing", "packing"):
            self._api.check()
            time.sleep(0.1)
            record = patiently(partial(self.get, record))
        if record["status"] == "failed":
            raise InputError(record["error"])
        return record


_JSON = {"Content-Type": "application/json"}


def _id(subject: Subject) -> str:
    return subject if isinstance(subject, str) else str(subject["id"])


def _collection(subject: Subject) -> str:
    try:
        return "models" if is_alias(_id(subject)) else _COLLECTIONS[_id(subject).partition("_")[0]]
    except KeyError:
        kinds = "dataset (ds_…), job (job_…) or model (mdl_…)"
        raise InputError(f"{quoted(_id(subject))} is not the id of a {kinds}.") from None


def _alias_path(name: str, *rest: str) -> str:
    if not is_alias(name):
        raise InputError(f"{quoted(name)} cannot be an alias. {ALIAS_RULE}")
    return "/".join(["/v1/aliases", name, *rest])


def _keyed(key: str | None) -> dict[str, str]:
    return {} if key is None else {"Idempotency-Key": key}


def _form(fields: Mapping[str, object]) -> dict[str, str]:
    return {key: str(value) for key, value in fields.items() if value is not None}


def _part(opened: ExitStack, data: Any) -> tuple[str, Any]:
    """A region holds no descriptor between reads, and a request may have more files than a process may open."""
    path = opened.enter_context(as_file(data))
    return os.fsencode(path.name).decode(errors="replace"), opened.enter_context(Region.of(path).open())


def _parts(opened: ExitStack, paths: Sequence[Path]) -> list[tuple[str, tuple[str, Any]]]:
    if len(paths) > limits.FILES_PER_REQUEST:
        raise InputError(
            f"{len(paths):,} files are given, and one request takes {limits.FILES_PER_REQUEST}. Give a folder."
        )
    return [("file", _part(opened, path)) for path in paths]


def _encoded(document: Any) -> bytes:
    """JSON, with numpy's numbers as plain ones, pandas' gaps as null and anything else, such as a date, as text."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return None if type(value).__name__ in ("NAType", "NaTType") else str(value)

    return json.dumps(document, default=plain).encode()
