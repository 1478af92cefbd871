"""Real Redis, PostgreSQL and S3 servers, private to a test run, on loopback unless given a host."""

import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import boto3
import psutil
import psycopg
import pytest
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.commands import alive, descendants
from tests.support.samples import ROOT
from tests.support.waiting import until

are_allowed = True  # False during a test of the everyday suite, which must pass where none is installed


# Below the ports that the system gives to outgoing connections, one of which could take a port before its server
# binds it. Each process of the test run has a share of its own.
_FIRST_PORT = 20_000 + 1_500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 8)
_PORTS = itertools.cycle(random.SystemRandom().sample(range(_FIRST_PORT, _FIRST_PORT + 1_500), 1_500))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def program(name, *folders):
    assert are_allowed, f"a test that needs {name} must be marked slow"
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


class _Server:
    user = None

    def __init__(self, host="127.0.0.1", subnet=None):
        """`subnet` is where clients come from, if not from loopback."""
        self.host, self.subnet = host, subnet

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="keirin-test-"))
        self.set_up()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def set_up(self):
        pass

    def start(self):
        log = self.folder / "server.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=output, stderr=output
            )
        try:
            until(lambda: self.process.poll() is not None or self.answers())
            assert self.process.poll() is None, "the server has ended"
        except AssertionError as error:
            self.process.kill()
            error.add_note(log.read_text()[-4000:])
            raise

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def kill(self):
        """kill -9, of its children too."""
        self.process.send_signal(signal.SIGSTOP)  # so that it starts no more of them
        children = descendants(self.process)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.kill()
        self.process.wait()
        until(lambda: not alive(children))


class Redis(_Server):
    @property
    def url(self):
        return f"redis://{self.host}:{self.port}/0"

    def command(self):
        options = ["--bind", self.host, "--port", str(self.port), "--protected-mode", "no" if self.subnet else "yes"]
        return [program("redis-server"), *options, "--save", ""]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Postgres(_Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def set_up(self):
        initdb = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self.programs = Path(initdb).parent
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-D", "data", "-U", "keirin", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options], cwd=self.folder, user=self.user, check=True, capture_output=True)
        if self.subnet:
            with (self.folder / "data" / "pg_hba.conf").open("a") as rules:
                rules.write(f"host all keirin {self.subnet} trust\n")

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-h", self.host, "-p", str(self.port), "-k", "", "-F"]

    def url(self, name):
        return f"postgresql://keirin@{self.host}:{self.port}/{name}"

    def answers(self):
        try:
            with psycopg.connect(self.url("postgres")):
                return True
        except psycopg.OperationalError:
            return False

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class S3(_Server):
    """SeaweedFS. `env` holds all that a client needs, so that none looks for credentials elsewhere."""

    def set_up(self):
        secret = uuid.uuid4().hex
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self.host}:{self.port}",
            "AWS_ACCESS_KEY_ID": "keirin",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": self.host,
            "no_proxy": self.host,
        }
        user = {"name": "keirin", "credentials": [{"accessKey": "keirin", "secretKey": secret}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        session = boto3.Session("keirin", secret, region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        self.client = session.client("s3", endpoint_url=self.env["AWS_ENDPOINT_URL"], config=config)
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = {name: free_port() for name in [*names, "s3.port.grpc"]} | {"s3.port": self.port}

    def command(self):
        return [
            program("weed", ROOT / ".tools" / "bin"),
            f"-logdir={self.folder}",
            "server",
            f"-dir={self.folder}",
            "-ip=127.0.0.1",
            "-s3",
            f"-s3.ip.bind={self.host}",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            f"-s3.localSocket={self.folder}/s3.sock",
            f"-filer.localSocket={self.folder}/filer.sock",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=64",
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]

    def answers(self):
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="keirin")
            return self.client.put_object(Bucket="keirin", Key="probe", Body=b"probe")
        except (BotoCoreError, ClientError):
            return False

    def stop(self):
        self.process.kill()  # it lingers for ten seconds otherwise
        self.process.wait()

    def new_folder(self):
        return f"s3://keirin/{uuid.uuid4().hex}"

    def keys(self, url):
        listed = self.client.list_objects_v2(Bucket="keirin", Prefix=url.removeprefix("s3://keirin/"))
        return {item["Key"].rpartition("/")[2] for item in listed.get("Contents", ())}
