"""The real page on a made-up API: a race of any size, whose events come when they are asked for."""

import json
import logging
import math
import random
import threading
import time
from contextlib import contextmanager

from flask import Flask, Response, request
from werkzeug.serving import make_server

from keirin_api import web

JOB = "job_" + "0" * 26
CREATED_AT = "2026-01-01T12:00:00+00:00"
FAMILIES = ("mlp", "tabm", "trees")
N_WORKERS = 8


class StagedRace:
    def __init__(self, n_definitions):
        chance = random.Random(0)
        self.ceilings = {f"net-{i}": chance.uniform(0.7, 0.95) for i in range(n_definitions)}
        self.epochs = dict.fromkeys(self.ceilings, 0)
        self.events, self.status, self.workers, self.url = [], "running", [{"name": "train-0", "queue": "train"}], ""
        self._n_chunks = 0

    def score(self, name):
        return self.ceilings[name] - 0.2 * math.exp(-self.epochs[name] / 4)

    def train(self, name):
        """One epoch, as one chunk."""
        epoch = self.epochs[name] = self.epochs[name] + 1
        score = self.score(name)
        figures = {"train_loss": 1 - score, "validation_loss": 1.1 - score, "validation": {"auc": score}}
        self._emit("definition.status", name=name, status="training", reason=None, epoch=epoch - 1)
        self._emit("definition.epoch", name=name, epoch=epoch, score=score, merit=score, **figures)
        turn, slot = divmod(self._n_chunks, N_WORKERS)
        span = {"from_epoch": epoch - 1, "to_epoch": epoch, "started": turn / 2, "ended": turn / 2 + 0.45}
        self._emit("chunk.done", name=name, worker=f"train-{slot}.abcdef@host", **span)
        self._n_chunks += 1

    def prune(self, name, reason):
        self._emit("definition.status", name=name, status="pruned", reason=reason, epoch=self.epochs[name])

    def _emit(self, kind, **data):
        self.events.append(f"id: {len(self.events) + 1}\nevent: {kind}\ndata: {json.dumps(data)}\n\n")

    def _job(self):
        absent = dict.fromkeys(("dataset", "error", "model", "winner", "parent", "searched", "seconds_left"))
        task = {"label": "label", "task": "binary", "metric": "auc", "maximize": True, "spec": {}, "children": []}
        task |= {"parts": [], "tags": []}
        progress = {"status": self.status, "epochs_trained": self._n_chunks, "seconds": self._n_chunks / N_WORKERS / 2}
        return {"id": JOB, "created_at": CREATED_AT, **absent, **task, **progress}

    def _definitions(self):
        first, limit = int(request.args.get("cursor", -1)) + 1, int(request.args["limit"])
        blank = {"status": "waiting", "reason": None, "epoch": 0, "score": None, "seconds": 0}
        items = [{"name": name, "family": FAMILIES[i % 3], **blank} for i, name in enumerate(self.ceilings)]
        return {"items": items[first : first + limit], "next": first + limit - 1 if items[first + limit :] else None}

    def _workers(self):
        return {"items": [{**worker, "seen_at": CREATED_AT} for worker in self.workers], "next": None}

    def _stream(self):
        def after(seen):
            while self.url:
                news = self.events[seen:]
                seen += len(news)
                yield "".join(news) or ":\n\n"
                time.sleep(0.05)

        return Response(after(int(request.headers["Last-Event-ID"])), mimetype="text/event-stream")

    @contextmanager
    def served(self):
        app = Flask(__name__, static_folder=None)
        app.register_blueprint(web.blueprint)
        for path, view in {"": self._job, "/definitions": self._definitions, "/events": self._stream}.items():
            app.get(f"/v1/jobs/{JOB}{path}")(view)
        app.get("/v1/workers")(self._workers)
        app.get("/v1/me")(lambda: {"owner": "anyone", "scopes": ["write"]})
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.url = f"http://127.0.0.1:{server.port}"
        try:
            yield self
        finally:
            self.url = ""
            server.shutdown()
            server.server_close()

    def open_in(self, page):
        page.add_init_script("localStorage.setItem('keirin.token', 'any')")
        page.goto(f"{self.url}/#/jobs/{JOB}")
