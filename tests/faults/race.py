"""The race that faults strike, how a test paces it, and what must hold once it has ended."""

import hashlib
import io
import threading
from contextlib import suppress

from keirin.errors import KeirinError
from keirin.model.bundle import Bundle
from tests.support import samples
from tests.support.samples import timeless, undated
from tests.support.waiting import until

_STEPS_AT_A_TIME = 4  # half an epoch


def spec(*, epochs_per_chunk=2, doomed=None):
    """Every kind of optimiser and random state, a sharded definition, and a `doomed` one that fails at once."""
    noisy = {"widths": [24, 24], "dropout": 0.2, "batch_norm": True}
    definitions = [
        samples.definition("noisy", lr=0.02) | {"params": noisy},
        samples.definition("adam", optimizer="adam", schedule="constant", clip_norm=0.5),
        samples.definition("sgd", optimizer="sgd", lr=0.1, momentum=0.9, schedule="step", step_size=2),
        samples.definition("rmsprop", optimizer="rmsprop", lr=0.003, momentum=0.5),
        samples.definition("sharded", lr=0.03, shards=2) | {"params": noisy},
        *(samples.definition(f"slow-{i}", lr=1e-4 / i) for i in (1, 2, 3)),
        samples.definition("doomed", **(doomed or {"optimizer": "sgd", "lr": 1e30})),
    ]
    for definition in definitions:
        definition["training"].setdefault("loss", "gated")
    race = {"policy": "halving", "eta": 2, "min_epochs": 4, "max_epochs": 8, "epochs_per_chunk": epochs_per_chunk}
    return {"definitions": definitions, "race": race, "metric": "log_loss"}


def upload(cluster):
    with cluster.client() as client:
        return client.upload(samples.frame(), folds=2)["id"]


class Race:
    """It starts behind a shut gate, and trains only as far as the test lets it. A client follows it throughout."""

    def __init__(self, cluster, dataset, **options):
        self.cluster, self._events = cluster, []
        cluster.gate.allow(0)
        with cluster.client() as client:
            self.id = client.submit(dataset, spec(**options))["id"]
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def _follow(self):
        with self.cluster.client() as client, suppress(KeirinError):  # `finish` notices what is missing
            for event in client.events(self.id):
                self._events.append(event)

    def row(self):
        return self.cluster.sql("SELECT * FROM jobs WHERE id = %s", self.id)[0]

    def tasks(self):
        return self.cluster.sql("SELECT * FROM tasks WHERE job_id = %s ORDER BY id", self.id)

    def task(self, task):
        """The task as it is now."""
        return next(now for now in self.tasks() if now.id == task.id)

    def lease_of(self, service):
        slot = service.train_slot()
        return next((task for task in self.tasks() if task.status == "leased" and task.worker == slot), None)

    def assert_under_way(self):
        job = self.row()
        assert job.status == "running" and job.decided_at is None, f"the fault came too late: the job is {job.status}"

    def run_until(self, condition):
        def holds():
            if not (value := condition()):
                self.cluster.gate.allow(_STEPS_AT_A_TIME)
            return value

        return until(holds)

    def run_to(self, n_epochs):
        """Return with the workers still moving, so that what comes next meets them at any point of a chunk."""
        self.run_until(lambda: self.row().epochs_trained >= n_epochs)
        self.cluster.gate.allow(_STEPS_AT_A_TIME)

    def finish(self):
        """Let it end, check that everything counted once, and return all that no fault may change."""
        self.cluster.gate.open()
        until(lambda: self.row().ended_at)
        with self.cluster.client() as client:
            job = client.get(self.id)
            assert job["status"] == "succeeded", job
            definitions = {d["name"]: client.definition(job, d["name"]) for d in client.definitions(job)}
            events = list(client.events(job, follow=False))
        until(lambda: not self._follower.is_alive())
        assert self._events == events, "the client that followed the race missed or repeated events"
        announced = [(e["data"]["name"], e["data"]["epoch"]) for e in events if e["event"] == "definition.epoch"]
        trained = [(name, n) for name, d in definitions.items() for n in range(1, d["epoch"] + 1)]
        assert sorted(announced) == sorted(trained), "the events do not tell of each epoch once"
        assert job["epochs_trained"] == len(trained), f"{job['epochs_trained']} epochs counted, {len(trained)} trained"
        assert {task.status for task in self.tasks()} == {"done"}, "a task is left over"
        model = self.cluster.http.get(f"/v1/models/{job['model']}/download").raise_for_status().content
        files = undated(Bundle.unzip(io.BytesIO(model), "the download").all_files())
        return {
            **{key: job[key] for key in ("winner", "epochs_trained", "reproducible")},
            "definitions": {name: timeless(definition) for name, definition in definitions.items()},
            "model": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        }
