"""Where each contender runs: the peers' virtual environments, a network namespace, and clean variables."""

import compileall
import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KEIRIN = Path(sys.executable).with_name("keirin")

# Each peer's `pip install` calls. Torch comes first and alone, so that nothing else chooses its build.
_TORCH = ["torch==2.13.0"]
_READING = ["numpy==2.4.6", "pillow==13.0.0"]
_UNDER_FASTAI = ["fastcore==1.14.5", "fastdownload==0.0.8", "fastprogress==1.1.6", "fasttransform==0.0.2"]
_UNDER_FASTAI += ["cloudpickle==3.1.3", "matplotlib==3.11.2", "plum-dispatch==2.10.1"]
_SERVING = ["numpy==2.4.6", "lightgbm==4.7.0", "uvicorn[standard]==0.58.0"]
INSTALLS = {
    "optuna": [_TORCH, [*_READING, "optuna==5.1.0"]],
    "ray": [_TORCH, [*_READING, "ray[tune]==2.61.0"]],
    "fastapi": [[*_SERVING, "fastapi==0.170.4"]],
    "mlflow": [[*_SERVING, "mlflow==3.19.0"]],
    "autogluon": [
        _TORCH,
        ["autogluon.tabular==1.6.3", "lightgbm==4.7.0", "catboost==1.2.10", "xgboost-cpu==3.2.0", *_UNDER_FASTAI],
        ["--no-deps", "fastai==2.8.7"],  # its tabular part uses neither torchvision nor spaCy
    ],
}

# Ray asks cloud metadata addresses where it is, and AutoGluon may start it. In here only loopback exists.
APART = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_worker_niceness": "0",  # or its workers would yield to every other process
}


def python_of(peer: str, folder: Path) -> Path:
    """The interpreter of a peer's environment, which is made unless it is there with these very pins."""
    home, pins = folder.resolve() / peer, repr(INSTALLS[peer])
    python, stamp = home / "bin" / "python", home / "installed"
    if not stamp.exists() or stamp.read_text() != pins:
        print(f"Installing {peer} in {home}", file=sys.stderr, flush=True)
        env = _without("PYTHONPATH")
        subprocess.run([sys.executable, "-m", "venv", home], check=True, env=env)
        for arguments in INSTALLS[peer]:
            subprocess.run([python, "-m", "pip", "install", "-q", *arguments], check=True, env=env, stdout=sys.stderr)
        stamp.write_text(pins)
    return python


@cache
def can_run_apart() -> bool:
    try:
        return subprocess.run([*APART, "true"], capture_output=True, check=False).returncode == 0
    except FileNotFoundError:
        return False


def left_out(contender: str) -> str:
    return f"{contender} is left out: it may call other hosts, and no network namespace could be made to prevent that."


def peer_variables(scratch: Path) -> dict[str, str]:
    """With `scratch` for a home, and this package in reach but not Keirin."""
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    places = {"HOME": str(scratch), "RAY_TMPDIR": str(scratch), "PYTHONPATH": str(ROOT)}
    return _without("RAY_ADDRESS") | _RAY | places


def keirin_variables(scratch: Path) -> dict[str, str]:
    """With `scratch` for a home, so that no run finds what an earlier one left, and on the CPU, as the peers are."""
    return _without() | {"KEIRIN_HOME": str(scratch), "KEIRIN_DEVICE": "cpu"}


def compile_sources() -> None:
    """As installing would have: a checkout has no bytecode, and compiling at every start takes a while."""
    for name in ("keirin", "keirin_api", "keirin_worker", "keirin_cli", "benchmarks"):
        compileall.compile_dir(Path(find_spec(name).origin).parent, quiet=1)


def _without(*names: str) -> dict[str, str]:
    dropped = {"PYTHONDONTWRITEBYTECODE", *names}
    return {name: value for name, value in os.environ.items() if name not in dropped and not name.startswith("KEIRIN_")}
