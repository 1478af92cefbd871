import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import servers

settings.register_profile(
    "seeded", max_examples=50, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
# For `pytest --hypothesis-profile thorough`.
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=1000)
settings.load_profile("seeded")

# A developer's own settings must never point a test at their server or their data.
for name in [name for name in os.environ if name.startswith(("KEIRIN_", "AWS_"))]:
    del os.environ[name]
os.environ |= {"KEIRIN_TEXT_BACKBONES": "none", "KEIRIN_AUDIO_BACKBONES": "none"}  # a test that wants one says so
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports ONNX Runtime
os.environ["OMP_WAIT_POLICY"] = "passive"  # an idle thread would spin on a core that another test needs

collect_ignore = ["containers"]  # `make test-containers` names that folder

SLOW_FILES = ("acceptance/*", "containers/*", "deploy/*", "faults/*", "page/*", "release/*_stack.py")
SERVER_FIXTURES = {"redis_url", "postgres", "s3_server"}
FIRST = ("cluster", "server", "page", "faults", "deploy", "release", "acceptance")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lives to the end, so the collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before -m selects, and xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        is_in_slow_file = any(item.path.match(f"tests/{pattern}") for pattern in SLOW_FILES)
        if SERVER_FIXTURES & set(item.fixturenames) or (is_in_slow_file and not item.get_closest_marker("everyday")):
            item.add_marker("slow")
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=_turn)


def _group(item):
    """One process runs a whole group, so that what its tests share is started once."""
    folder = item.path.parent.name
    if "shared_cluster" in item.fixturenames:
        return "cluster"
    if folder == "page" or item.path.name == "test_machines.py":  # Chromium drops its requests when a network appears
        return "page"
    if folder == "acceptance" and "server" in item.fixturenames:
        return "server"
    return f"{folder}.{item.path.stem}"


def _turn(item):
    """The longest go first, so that no process is left to finish alone."""
    return next((turn for turn, name in enumerate(FIRST) if _group(item).startswith(name)), len(FIRST))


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
