"""compose.yaml, as Compose itself reads it."""

import re
import shutil
import subprocess

import pytest

from keirin.runtime.stack import QUEUES
from keirin_worker.runtime.supervisor import _SECONDS_TO_HAND_BACK
from tests.deploy import files
from tests.deploy.files import SECRETS
from tests.deploy.local import BLOBS
from tests.support.samples import ROOT
from tests.support.servers import program


@pytest.fixture(scope="module")
def services():
    return files.compose_services(**SECRETS, COMPOSE_PROFILES="gpu")


def ours(services):
    return {name: service for name, service in services.items() if "build" in service}


@pytest.mark.parametrize("missing", SECRETS)
def test_it_is_refused_without_any_one_secret(missing):
    done = files.compose_config(**{name: value for name, value in SECRETS.items() if name != missing})
    assert done.returncode != 0
    assert f"{missing} is missing a value: set it in .env" in done.stderr


def test_the_example_settings_hold_no_secret_and_the_manuals_command_fills_them_in(tmp_path):
    assert files.compose_config(ROOT / ".env.example").returncode != 0
    program("openssl")
    shutil.copy(ROOT / ".env.example", tmp_path)
    making = files.example("bash", ".env.example").partition("\ndocker ")[0]
    subprocess.run(["bash", "-euc", making], cwd=tmp_path, check=True)

    services = files.compose_services(tmp_path / ".env")
    given = {name: value for service in services.values() for name, value in service["environment"].items()}
    made = {given[name] for name in ("KEIRIN_TOKEN", "KEIRIN_FLOWER_PASSWORD", "POSTGRES_PASSWORD", "REDISCLI_AUTH")}
    assert len(made) == 4 and all(re.fullmatch("[0-9a-f]{48}", secret) for secret in made)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0


def test_every_example_setting_has_an_effect():
    baseline = SECRETS | {"COMPOSE_PROFILES": "gpu"}
    unchanged = files.compose_services(**baseline)
    for name in re.findall(r"^#?(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE):
        assert files.compose_services(**baseline | {name: "7"}) != unchanged, name


def test_commands_and_variables_are_those_of_the_cli_and_every_queue_is_served(services):
    served = {}
    for name, service in ours(services).items():
        command, options = files.parsed(service["command"])
        settings = files.settings_of(files.image_environment(service["build"]["target"]) | service["environment"])
        assert int(service["stop_grace_period"].removesuffix("s")) > settings.grace_seconds + _SECONDS_TO_HAND_BACK
        assert settings.task_events
        if command == "worker":
            served[name] = set(options["queues"].split(","))
        else:
            assert (options["host"], options["port"]) == ("0.0.0.0", service["ports"][0]["target"])
    assert served.pop("train") == served.pop("train-gpu") == {"train"}
    assert sorted(queue for queues in served.values() for queue in queues) == sorted(set(QUEUES) - {"train"})


def test_only_the_api_and_flower_are_published_and_only_on_loopback(services):
    published = {name: [port["host_ip"] for port in service.get("ports", ())] for name, service in services.items()}
    assert {name: hosts for name, hosts in published.items() if hosts} == {
        "api": ["127.0.0.1"],
        "flower": ["127.0.0.1"],
    }


def test_services_share_the_blobs_and_nothing_else_and_wait_for_healthy_servers(services):
    for name, service in ours(services).items():
        mounts = [(volume["source"], volume["target"]) for volume in service.get("volumes", ())]
        assert mounts == ([] if name == "flower" else [("blobs", BLOBS)])
        assert service["environment"]["KEIRIN_BLOB_URL"] == f"file://{BLOBS}"
        assert {other: needed["condition"] for other, needed in service["depends_on"].items()} == {
            "postgres": "service_healthy",
            "redis": "service_healthy",
        }


def test_s3_settings_reach_every_service():
    s3 = {"KEIRIN_BLOB_URL": "s3://bucket/keirin", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"}
    for service in ours(files.compose_services(**SECRETS, **s3)).values():
        assert s3.items() <= service["environment"].items()
        assert "AWS_ENDPOINT_URL" not in service["environment"]


def test_gpus_are_asked_for_only_under_their_profile(services):
    assert services.keys() - files.compose_services(**SECRETS).keys() == {"train-gpu"}
    gpu = services["train-gpu"]
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert (gpu["build"]["target"], gpu["environment"]["KEIRIN_DEVICE"]) == ("worker-cuda", "cuda")
