"""An API, a control worker and train workers as real processes, on a Redis and a PostgreSQL of their own."""

import os
import secrets
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psycopg
from psycopg.rows import namedtuple_row

from keirin import Client
from tests.faults import gate
from tests.faults.disk import small_disk
from tests.faults.service import Service
from tests.support import servers
from tests.support.waiting import until

CONTROL_QUEUES = "schedule,prepare,predict"
SETTINGS = {"lease_seconds": 3, "sweep_seconds": 0.25}


class Cluster:
    def __init__(self, folder, *, redis, postgres, env):
        self.folder, self.redis, self.postgres = folder, redis, postgres
        self.gate, plugins = gate.install(folder / "plugins")
        self.services = {}
        self._database_url, self._token = postgres.new_database(), secrets.token_hex(16)
        self._connection = self.connect()
        own = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("KEIRIN_", "AWS_", "PG")) and not name.lower().endswith("_proxy")
        }
        stores = {"database_url": self._database_url, "broker_url": redis.url, "token": self._token}
        self._env = own | plugins | _variables(SETTINGS | stores | {"device": "cpu"}) | env

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services.values():
            service.kill()
        self._connection.close()

    def add_api(self, host="127.0.0.1", prefix=()):
        port = servers.free_port()
        self.url = f"http://{host}:{port}"
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self._token}"}, trust_env=False, timeout=90
        )
        return self._add("api", ["api", "--host", host, "--port", port], prefix, {})

    def add_worker(self, name, queues="train", prefix=(), **settings):
        return self._add(name, ["worker", "-Q", queues, "--workers", 1], prefix, settings)

    def _add(self, name, arguments, prefix, settings):
        assert name not in self.services
        env = self._env | _variables(settings)
        self.services[name] = Service(name, arguments, folder=self.folder, env=env, prefix=prefix)
        return self.services[name]

    def remove(self, name):
        self.services.pop(name).kill()

    def client(self):
        return Client(self.url, self._token)

    def trainers(self):
        return [service for name, service in self.services.items() if name.startswith("train")]

    def logged(self, text):
        return sum(service.log().count(text) for service in self.services.values())

    def await_api(self):
        def is_ready():
            assert self.services["api"].is_running(), self.services["api"].log()[-2000:]
            with suppress(httpx.TransportError):
                return self.http.get("/readyz").is_success

        until(is_ready)

    def await_trainers(self):
        """Until each has a slot that has said, just now, that it is there."""
        (since,) = self.sql("SELECT extract(epoch FROM now())::float")[0]

        def are_there():
            names = {row.name for row in self.sql("SELECT name FROM workers WHERE seen_at > %s", since)}
            return all(service.children() and service.train_slot() in names for service in self.trainers())

        until(are_there)

    def connect(self):
        return psycopg.connect(self._database_url, autocommit=True, row_factory=namedtuple_row)

    def sql(self, query, *values):
        try:
            return self._connection.execute(query, values).fetchall()
        except psycopg.OperationalError:  # the server was restarted
            self._connection = self.connect()
            return self._connection.execute(query, values).fetchall()


def _variables(settings):
    return {f"KEIRIN_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def standard(folder):
    """Two train workers, with the blobs on `cluster.disk`."""
    with ExitStack() as stack:
        redis, postgres = stack.enter_context(servers.Redis()), stack.enter_context(servers.Postgres())
        disk = stack.enter_context(small_disk(folder / "blobs"))
        env = {"KEIRIN_BLOB_URL": str(disk.folder)}
        cluster = stack.enter_context(Cluster(folder, redis=redis, postgres=postgres, env=env))
        cluster.disk = disk
        cluster.add_api()
        restore(cluster)
        yield cluster


def restore(cluster):
    """Bring a standard cluster back to its four services."""
    workers = {"control": CONTROL_QUEUES, "train-a": "train", "train-b": "train"}
    for name in cluster.services.keys() - {"api", *workers}:
        cluster.remove(name)
    for name in workers.keys() - cluster.services.keys():
        cluster.add_worker(name, workers[name])
    for server in (cluster.redis, cluster.postgres):
        if server.process.poll() is not None:
            server.start()
    for service in cluster.services.values():
        service.wake() if service.is_running() else service.start()
    cluster.await_api()
    cluster.await_trainers()
