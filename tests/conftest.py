import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import servers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A developer's own settings must never point a test at their server or their data.
for name in [name for name in os.environ if name.startswith(("KEIRIN_", "AWS_"))]:
    del os.environ[name]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports ONNX Runtime

SLOW_FILES = ("acceptance/*", "deploy/*", "faults/*", "page/*", "release/*_stack.py")
SERVER_FIXTURES = {"redis_url", "postgres", "s3_server"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        is_in_slow_file = any(item.path.match(f"tests/{pattern}") for pattern in SLOW_FILES)
        if SERVER_FIXTURES & set(item.fixturenames) or (is_in_slow_file and not item.get_closest_marker("everyday")):
            item.add_marker("slow")


@pytest.hookimpl(tryfirst=True)  # before any fixture
def pytest_runtest_setup(item):
    servers.are_allowed = item.get_closest_marker("slow") is not None


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KEIRIN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def one_thread():
    """As a slot has. Tasks set the count for their whole process, so it would depend on which tests ran before."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def redis_url():
    with servers.Redis() as redis:
        yield redis.url


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with servers.S3() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    return s3_server
