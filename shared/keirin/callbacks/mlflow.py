"""Logs a race to MLflow from its events: a run for the job, with a child for each definition."""

import atexit
import json
import re
import time
import warnings
from collections.abc import Mapping
from typing import Any

from keirin.model.export.exportable import check_installed

_ENDINGS = {
    "succeeded": "FINISHED",
    "completed": "FINISHED",
    "pruned": "KILLED",
    "cancelled": "KILLED",
    "failed": "FAILED",
}
_CURVES = ("score", "train_loss", "train_score", "validation_loss")
_NOT_IN_A_KEY = re.compile(r"[^\w.\- ]")


class MlflowCallback:
    """Logs a race to MLflow. Give it as `on_event` to `fit`, `tune` or `Client.wait`.

    Each race gets a new run, whose id is `run_id`, nested in the active run if there is one. It holds the winner's
    scores. Each definition gets a child run with its settings and each epoch's figures, and one that was pruned
    shows as `KILLED`.

    The server is MLflow's current one. So is the experiment, unless one is named. If logging fails, there is one
    warning, and the race goes on.
    """

    def __init__(self, experiment: str | None = None, *, run_name: str | None = None) -> None:
        check_installed("MLflow")
        import mlflow

        self.run_id: str | None = None
        self._client, self._run_name = mlflow.MlflowClient(), run_name
        if experiment is None:
            self._experiment = str(mlflow.tracking.fluent._get_experiment_id())  # it has no public twin
        elif found := self._client.get_experiment_by_name(experiment):
            self._experiment = found.experiment_id
        else:
            self._experiment = self._client.create_experiment(experiment)
        self._children: dict[str, str] = {}
        self._open: set[str] = set()
        self._n_warnings, self._has_failed = 0, False
        atexit.register(self._end_all)  # after Ctrl-C, they would show as running for ever

    def __call__(self, event: Mapping[str, Any]) -> None:
        try:
            if event["id"] == 1 or not (self.run_id or self._has_failed):
                self._begin()
            if not self._has_failed:
                self._log(event["event"], event["data"])
        except Exception as error:  # each of MLflow's stores has errors of its own
            self._has_failed = True
            warnings.warn(f"The race goes on, but is no longer logged to MLflow: {error}", stacklevel=2)

    def _begin(self) -> None:
        import mlflow

        self._end_all()
        self.run_id, self._children, self._n_warnings, self._has_failed = None, {}, 0, False
        outer = mlflow.active_run()
        self.run_id = self._start(self._run_name, outer.info.run_id if outer else None)

    def _log(self, kind: str, data: Mapping[str, Any]) -> None:
        assert self.run_id is not None
        match kind:
            case "job.winner":
                scores = _prefixed(data, "validation") | _prefixed(data, "test")
                self._write(self.run_id, metrics=scores, params=data.get("params"), tags={"winner": data["name"]})
            case "job.status":
                self._write(self.run_id, tags={"status": data["status"], "error": data["error"]})
                if data["status"] in _ENDINGS:
                    self._end(self.run_id, _ENDINGS[data["status"]])
                    self._end_all()
            case "job.warning":
                self._n_warnings += 1
                self._write(self.run_id, tags={f"warning_{self._n_warnings}": data["message"]})
            case "definition.status":
                run, training = self._child(data["name"]), _prefixed(data, "training", ".")
                tags = {key: data.get(key) for key in ("status", "reason", "family")}
                self._write(run, params=data.get("params", {}) | training, tags=tags)
                if data["status"] in _ENDINGS:
                    self._end(run, _ENDINGS[data["status"]])
            case "definition.epoch":
                figures = {key: data[key] for key in _CURVES} | _prefixed(data, "validation")
                self._write(self._child(data["name"]), metrics=figures, step=data["epoch"])

    def _child(self, name: str) -> str:
        if name not in self._children:
            self._children[name] = self._start(name, self.run_id)
        return self._children[name]

    def _start(self, name: str | None, parent: str | None) -> str:
        tags = {"mlflow.parentRunId": parent} if parent else {}
        run: str = self._client.create_run(self._experiment, run_name=name, tags=tags).info.run_id
        self._open.add(run)
        return run

    def _end(self, run: str, status: str) -> None:
        self._client.set_terminated(run, status)
        self._open.discard(run)

    def _end_all(self) -> None:
        while self._open and not self._has_failed:
            self._end(self._open.pop(), "KILLED")

    def _write(
        self,
        run: str,
        *,
        metrics: Mapping[str, float | None] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, str | None] | None = None,
        step: int = 0,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = round(time.time() * 1000)
        self._client.log_batch(
            run,
            [Metric(_key(key), value, now, step) for key, value in (metrics or {}).items() if value is not None],
            [Param(_key(key), _text(value)) for key, value in (params or {}).items()],
            [RunTag(f"keirin.{key}", text) for key, text in (tags or {}).items() if text],
        )


def _prefixed(record: Mapping[str, Any], part: str, mark: str = "_") -> dict[str, Any]:
    return {f"{part}{mark}{key}": value for key, value in (record.get(part) or {}).items() if value is not None}


def _key(name: str) -> str:
    """A user's own figure may be called `recall@5`, which MLflow refuses."""
    return _NOT_IN_A_KEY.sub("_", name)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
