"""A plain install, in a new venv outside the checkout, holds all that `fit`, `predict`, `tune` and `serve` need."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import httpx
import pytest

from tests.support import packages, samples
from tests.support.manual import blocks
from tests.support.servers import program

pytestmark = pytest.mark.timeout(1200)

SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "cli", "services", "shared")
LEFT_OUT = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "GIT_")


def environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(LEFT_OUT)}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment(), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(venv, *arguments):
    return run(sys.executable, "-m", "pip", "--python", venv / "bin/python", *arguments)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        source = samples.ROOT / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Copy the working tree"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    packages.lend(tomllib.loads((samples.ROOT / "pyproject.toml").read_text())["project"]["dependencies"], folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_once_installed(source, venv, repository, folder):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder / "dist", repository)
        (requirement,) = (folder / "dist").glob("*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"
    command = venv / "bin/keirin"
    pip(venv, "uninstall", "--yes", "keirin")
    assert not command.exists()
    pip(venv, "install", "--no-compile", requirement)

    assert run(venv / "bin/python", "-c", "import keirin; print(keirin.__file__)").startswith(str(venv))
    assert run(command, "fit", "binary.csv", "--spec", "spec.json", "--workers", 1).startswith("Winner: ")
    assert "function jobView" in (folder / "model/report.html").read_text()  # so the page's files were installed
    heading, *rows = run(command, "predict", "model", "binary.csv").splitlines()
    assert (heading, len(rows)) == ("prediction,probability_no,probability_yes", 600)

    serving = [command, "serve", "model", "--port", "0"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            url = server.stdout.readline().split()[-1]
            answer = httpx.post(f"{url}/predict", files={"file": (folder / "binary.csv").read_bytes()}, trust_env=False)
        finally:
            server.terminate()
    assert [one["prediction"] for one in answer.json()["predictions"]] == [row.partition(",")[0] for row in rows]

    (folder / "train.py").write_text(blocks("docs/recipes/own-loop.md", "python")[0])
    (folder / "one.yaml").write_text("{definitions: [{params: {width: 16, lr: 0.01}}], race: {max_epochs: 2}}")
    run(command, "tune", "train.py:train", "--spec", "one.yaml", "--maximize", "accuracy", "--workers", 1)
    assert json.loads((folder / "tuned/params.json").read_text()) == {"width": 16, "lr": 0.01}
