"""What can be told of the images without building them. test_compose_race.py runs the API's pip commands."""

import json
import re

import pytest
from packaging.requirements import Requirement

from tests.deploy import files

pytestmark = pytest.mark.everyday

NOT_FOR_THE_API = {
    "a2wsgi",
    "chardet",
    "cloudpickle",
    "httptools",
    "httpx",
    "narwhals",
    "scipy",
    "soundfile",
    "lightgbm",
    "optuna",
    "pathspec",
    "pillow",
    "pyarrow",
    "python-calamine",
    "pyyaml",
    "rich",
    "safetensors",
    "torch",
    "uvicorn",
    "uvicorn-worker",
    "uvloop",
}
DEPENDENCIES, EXTRAS = files.PROJECT["project"]["dependencies"], files.PROJECT["project"]["optional-dependencies"]


def test_the_api_group_is_the_projects_requirements_less_those_of_workers_and_clients():
    everything = [*DEPENDENCIES, *EXTRAS["flower"], *EXTRAS["postgres"], *EXTRAS["s3"]]
    expected = {text for text in everything if Requirement(text).name not in NOT_FOR_THE_API}
    assert set(files.PROJECT["dependency-groups"]["api"]) == expected


@pytest.mark.parametrize("stage", ["worker", "worker-cuda"])
def test_a_workers_image_installs_a_torch_that_the_wheel_keeps_and_extras_that_exist(stage):
    steps = "\n".join(files.instructions(stage, "RUN"))
    (torch,) = (requirement for requirement in map(Requirement, DEPENDENCIES) if requirement.name == "torch")
    assert re.search(r"torch==(\S+)", steps)[1] in torch.specifier
    assert {"postgres", "s3"} <= set(re.search(r"\.whl\)\[(.+)\]", steps)[1].split(",")) <= EXTRAS.keys()


@pytest.mark.parametrize(("stage", "service"), [("api", "api"), ("worker", "worker"), ("worker-cuda", "worker")])
def test_an_image_runs_its_service_as_a_user_that_owns_its_home(stage, service):
    (user,), (command,) = files.instructions(stage, "USER"), files.instructions(stage, "CMD")
    uid, home = user.partition(":")[0], files.settings_of(files.image_environment(stage)).home
    assert int(uid) > 0
    assert re.search(rf"useradd --uid {uid} .* install -d -o keirin .* {home}\b", files.instructions(stage, "RUN")[0])
    assert files.parsed(json.loads(command))[0] == service
