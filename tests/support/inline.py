"""The real API and the real tasks in one process, with the test deciding when each message is delivered."""

import io
import json
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from unittest import mock

from flask_smorest import Blueprint

from keirin import Model
from keirin.model.bundle import Bundle
from keirin.runtime import broker
from keirin.store import Store, tokens
from keirin_api.app import create_app
from keirin_worker.runtime.consumer import _MODULES
from keirin_worker.runtime.slot import Slot, SlotConfig
from keirin_worker.runtime.turns import Turns
from tests.support import samples


class Inline:
    def __init__(self, settings):
        self.store = Store(settings)
        self.messages = []
        self.elsewhere = defaultdict(list)  # by queue, the messages for evaluators' own workers
        self.store.broker.send = self._send
        self.store.broker.depth = lambda queue: (
            sum(broker.QUEUES[task] == queue for task, _ in self.messages) + len(self.elsewhere[queue])
        )
        with mock.patch.object(Blueprint, "register_views_in_doc"):  # it takes most of the time to make an app
            self.app = create_app(self.store)
        self.slot = self.new_slot("first")
        self.turns = {queue: Turns(self.store, queue) for queue in broker.QUEUES.values()} | {"train": self.slot.turns}
        self.http = self.client_of("ada")

    def new_slot(self, name):
        return Slot(self.store, SlotConfig(queue="train", index=0, name=name))

    def client_of(self, owner, scopes=()):
        with self.store.write() as tx:
            token = tokens.create(tx, owner, scopes)
        client = self.app.test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        client.token = token
        return client

    def _send(self, task, subject, caption=None, queue=None):
        if queue not in (None, broker.QUEUES[task]):
            self.elsewhere[queue].append((task, subject))
        elif task in (broker.PREDICT, broker.PREDICT_BULK):  # the request is waiting for it, on this very thread
            self.deliver(task, subject)
        else:
            self.messages.append((task, subject))
        return True

    def deliver(self, task, subject):
        getattr(import_module(f"keirin_worker.tasks.{_MODULES[task]}"), task)(self.slot, subject)

    def run(self, until=lambda: False):
        while self.messages and not until():
            task, subject = self.messages.pop(0)
            with self.turns[broker.QUEUES[task]].in_place_of(task, subject) as due:
                self.deliver(*due)

    def take(self, task):
        """Deliver messages up to the next one for this task, and return its subject instead."""
        self.run(until=lambda: self.messages[0][0] == task)
        return self.messages.pop(0)[1]

    def post_table(self, table=None, headers=None, **form):
        table = samples.frame() if table is None else table
        form = {"file": table, "folds": 1, **form}  # one fold is five times as quick
        data = {
            key: (io.BytesIO(value.to_csv(index=False).encode()), f"{key}.csv") if hasattr(value, "to_csv") else value
            for key, value in form.items()
            if value is not None
        }
        return self.http.post("/v1/datasets", data=data, headers={"Prefer": "respond-async", **(headers or {})})

    def post_files(self, *files, **form):
        """Each is a path, or a name and a content."""
        named = [(file.name, file.read_bytes()) if isinstance(file, Path) else file for file in files]
        sent = {"file": [(io.BytesIO(content), name) for name, content in named]} if files else {}
        path = form.pop("to", "/v1/datasets")
        return self.http.post(path, data=sent | form, headers={"Prefer": "respond-async"})

    def dataset_of_files(self, *files, **form):
        response = self.post_files(*files, **form)
        assert response.status_code == 202, response.json
        self.run()
        return self.get(response.headers["Location"])

    def start(self, dataset, **spec):
        response = self.http.post("/v1/jobs", json={"dataset": dataset["id"], **spec})
        assert response.status_code == 202, response.json
        return response.headers["Location"]

    def race_on(self, dataset, **spec):
        location = self.start(dataset, **spec)
        self.run()
        return self.get(location)

    def refusal(self, dataset, **spec):
        response = self.http.post("/v1/jobs", json={"dataset": dataset["id"], **spec})
        assert response.status_code == 422, response.json
        return response.json["detail"]

    def events(self, job, kind):
        with self.http.get(f"/v1/jobs/{job['id']}/events?follow=false") as stream:
            return list(map(json.loads, re.findall(rf"^event: {kind}\ndata: (.+)$", stream.text, re.M)))

    def warnings(self, job):
        return [data["message"] for data in self.events(job, "job.warning")]

    def dataset(self, table=None, **form):
        location = self.post_table(table, **form).headers["Location"]
        self.run()
        return self.get(location)

    def submit(self, spec=None, table=None, **form):
        dataset = self.post_table(table, **form).json["id"]
        response = self.http.post("/v1/jobs", json={"dataset": dataset, **(spec or samples.small_spec())})
        assert response.status_code == 202, response.json
        return response.headers["Location"]

    def race(self, spec=None, table=None, **form):
        location = self.submit(spec, table, **form)
        self.run()
        return self.get(location)

    def get(self, path):
        response = self.http.get(path)
        assert response.status_code == 200, response.json
        return response.json

    def definitions(self, job):
        path = job if isinstance(job, str) else f"/v1/jobs/{job['id']}"
        names = [d["name"] for d in self.get(f"{path}/definitions")["items"]]
        return {name: self.get(f"{path}/definitions/{name}") for name in names}

    def outcome(self, path):
        """All that must not depend on timing: statuses, reasons, curves, and the model to the byte."""
        job = self.get(path)
        definitions = {name: samples.timeless(d) for name, d in self.definitions(path).items()}
        return (
            job["winner"],
            job["epochs_trained"],
            definitions,
            self.files(job),
        )

    def bundle(self, job):
        assert job["model"], job["error"]
        return Bundle.unzip(io.BytesIO(self.http.get(f"/v1/models/{job['model']}/download").data), "the download")

    def files(self, job):
        return samples.undated(self.bundle(job).all_files())

    def model(self, job):
        return Model(self.bundle(job))

    def blobs(self):
        return {path.name for path in (self.store.settings.home / "blobs").iterdir()}
