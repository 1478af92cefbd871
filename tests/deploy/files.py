"""Reads the files that deploy Keirin, with the tools that will read them in earnest where those need no daemon."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from unittest import mock

import yaml

from keirin.settings import Settings
from keirin_cli.main import main
from tests.support.samples import ROOT
from tests.support.servers import program

SECRETS = {
    "KEIRIN_TOKEN": "token",
    "KEIRIN_FLOWER_PASSWORD": "flower-secret",
    "POSTGRES_PASSWORD": "postgres-secret",
    "REDIS_PASSWORD": "redis-secret",
}
VARIABLES = Settings(home=Path()).to_environment().keys()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ("guide/operations.md", "recipes/kubernetes.md"))


def tool(name):
    return program(name, ROOT / ".tools" / "bin")


def compose_config(env_file=os.devnull, **variables):
    command = [tool("docker-compose"), "--env-file", env_file, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def compose_services(env_file=os.devnull, **variables):
    """As a container gets them: without the variables that are unset, and with `$$` unescaped."""
    done = compose_config(env_file, **variables)
    assert done.returncode == 0 and not done.stderr, done.stderr
    services = json.loads(done.stdout.replace("$$", "$"))["services"]
    for service in services.values():
        service["environment"] = {name: value for name, value in service["environment"].items() if value is not None}
    return services


def manifests(folder):
    """By kind, and then by name."""
    done = subprocess.run([tool("kubectl"), "kustomize", folder], capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    found = {}
    for resource in yaml.safe_load_all(done.stdout):
        found.setdefault(resource["kind"], {})[resource["metadata"]["name"]] = resource
    return found


def instructions(stage, verb):
    """The arguments of a Dockerfile stage's instructions of one kind, after those of the stage that it starts from."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    parent, body = re.search(rf"^FROM (\S+) AS {stage}\n(.*?)(?=^FROM |\Z)", text, re.MULTILINE | re.DOTALL).groups()
    inherited = [] if parent == "${BASE}" else instructions(parent, verb)
    return inherited + re.findall(rf"^{verb} (.*)$", body, re.MULTILINE)


def image_environment(stage):
    return dict(pair.split("=", 1) for line in instructions(stage, "ENV") for pair in line.split())


def parsed(command):
    """The subcommand and its options, as the real command line reads them."""
    name, subcommand, *arguments = command
    assert name == "keirin"
    return subcommand, main.commands[subcommand].make_context(subcommand, arguments).params


def settings_of(environment):
    assert {name for name in environment if name.startswith("KEIRIN_")} <= VARIABLES
    with mock.patch.dict(os.environ, environment, clear=True):
        return Settings.from_environment()


def example(language, containing):
    (code,) = (code for code in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL) if containing in code)
    return code
