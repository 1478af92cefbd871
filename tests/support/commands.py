"""Runs the `keirin` command as a user would."""

import os
import re
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
from click.testing import CliRunner

from keirin import Client
from keirin_cli.main import main
from tests.support.samples import undated

KEIRIN = str(Path(sys.executable).with_name("keirin"))


def keirin(*arguments, code=0, env=None, **options):
    command = [KEIRIN, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def invoke(*arguments, code=0, env=None):
    """As `keirin`, in this process. It spares the imports, so it suits a test of flags, output or bad input."""
    with warnings.catch_warnings():  # the command changes how they are shown
        done = CliRunner().invoke(main, list(map(str, arguments)), env=env, prog_name="keirin", catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def started(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    # A shell starts a background job with SIGINT ignored, which its children would inherit.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([KEIRIN, *map(str, arguments)], env=os.environ | (env or {}), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def up(home, workers=2, **settings):
    env = {"KEIRIN_HOME": str(home), **{f"KEIRIN_{name.upper()}": str(value) for name, value in settings.items()}}
    with started("up", "--port", 0, "--workers", workers, env=env) as process:
        printed = process.stdout.readline() + process.stdout.readline()
        assert printed, process.stderr.read()
        env |= dict(re.findall(r"export (\w+)=(\S+)", printed))
        with Client(env["KEIRIN_URL"], env["KEIRIN_TOKEN"]) as client:
            yield SimpleNamespace(process=process, env=env, url=env["KEIRIN_URL"], client=client)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def listening(processes):
    """The hosts on which these processes accept TCP connections or UDP packets."""
    sockets = [connection for process in processes for connection in process.net_connections("inet")]
    return {connection.laddr.ip for connection in sockets if not connection.raddr}


def contents(folder):
    return undated({path.name: path.read_bytes() for path in Path(folder).iterdir()})
