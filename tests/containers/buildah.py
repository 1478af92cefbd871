"""Builds and runs images with no engine and no registry. They share this machine's network."""

import os
import shlex
import subprocess
from contextlib import contextmanager, suppress

import psutil

from tests.support.commands import descendants
from tests.support.samples import ROOT
from tests.support.servers import program


class Buildah:
    def __init__(self, folder):
        self._folder = folder
        stores = ["--root", folder / "images", "--runroot", folder / "state", "--storage-driver", "vfs"]
        self._command = [program("buildah"), *stores]

    def __call__(self, *arguments):
        return subprocess.run(
            [*self._command, *arguments], check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    def make_base(self):
        """Debian 12, whose Python is 3.11, with `python` and `pip` where the usual base has them."""
        root = self("mount", container := self("from", "scratch"))
        packages = "--include=ca-certificates,python3,python3-venv"
        subprocess.run(
            [program("debootstrap", "/usr/sbin"), "--variant=minbase", packages, "bookworm", root], check=True
        )
        self("run", "--isolation", "chroot", container, "/usr/bin/python3", "-m", "venv", "/usr/local")
        self("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
        self("commit", "--rm", container, "base")

    def build(self, target):
        """BUILD_OPTIONS may mount what this machine needs to reach its packages."""
        options = ["--isolation", "chroot", "--pull-never", *shlex.split(os.environ.get("BUILD_OPTIONS", ""))]
        self("build", *options, "--build-arg", "BASE=localhost/base", "--target", target, "--tag", target, ROOT)
        return self("from", "--pull-never", f"localhost/{target}")

    def output(self, container, *command):
        return self("run", "--isolation", "chroot", container, *command)

    @contextmanager
    def running(self, container, command, env, *options):
        variables = [f"--env={name}={value}" for name, value in env.items()]
        arguments = ["run", "--isolation", "chroot", *variables, *options, container, *command]
        with subprocess.Popen([*self._command, *arguments], stdin=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                for one in [*descendants(process), psutil.Process(process.pid)]:
                    with suppress(psutil.NoSuchProcess):
                        one.kill()
