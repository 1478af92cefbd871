"""One row a request, under wrk: `keirin serve` on raw rows, beside two peers with the same trees on encoded ones."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np

import keirin
from benchmarks.serving.models import raw_rows, trees_and_matrix, variables
from benchmarks.speed.environments import KEIRIN, peer_variables, python_of
from tests.support.servers import free_port
from tests.support.waiting import until

N_ROWS, SECONDS, N_CONNECTIONS = 1000, 2, 16
OURS, FASTAPI, MLFLOW = "`keirin serve`", "FastAPI and LightGBM", "`mlflow models serve`"
PROTOCOL = "`keirin serve`, Open Inference Protocol"
SAVE = (
    "import sys, lightgbm, mlflow.lightgbm as m; m.save_model(lightgbm.Booster(model_file=sys.argv[1]), sys.argv[2], "
)
SAVE += "pip_requirements=[])"


def measure(folder: Path, models: Sequence[str], n_rounds: int) -> None:
    columns = f"model | server | median µs | 99th percentile | requests a second, on {N_CONNECTIONS} connections"
    print(f"| {columns} |\n" + "| --- " * 5 + "|")
    for model in models:
        with _servers(folder, model) as targets:
            rounds = [
                {name: (_wrk(*t, 1), _wrk(*t, N_CONNECTIONS)) for name, t in targets.items()} for _ in range(n_rounds)
            ]
        latency = {name: median(one[name][0]["median"] for one in rounds) for name in targets}
        rate = {name: median(one[name][1]["rate"] for one in rounds) for name in targets}
        for name in targets:
            tail = median(one[name][0]["tail"] for one in rounds)
            print(f"| {model} | {name} | {latency[name]:,.0f} | {tail:,.0f} | {rate[name]:,.0f} |")
        print(f"{model}: {latency[OURS] / latency[FASTAPI]:.2f} times FastAPI's latency,", end=" ")
        print(f"and {rate[OURS] / rate[MLFLOW]:.1f} times MLflow's throughput.\n", flush=True)


@contextmanager
def _servers(folder: Path, model: str) -> Iterator[dict[str, tuple[str, Path]]]:
    """Each has one process that answers. This gives each one's URL and file of bodies, once it has answered rightly."""
    rows = raw_rows(N_ROWS)
    booster, matrix = trees_and_matrix(folder / model, rows)
    booster.save_model(trees := folder / f"{model}.txt")
    fastapi, mlflow = python_of("fastapi", folder), python_of("mlflow", folder)
    of_peers = peer_variables(folder) | {
        "TREES": str(trees),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "OMP_NUM_THREADS": "1",
    }
    of_peers["PATH"] = f"{mlflow.parent}{os.pathsep}{of_peers['PATH']}"
    shutil.rmtree(saved := folder / f"{model}-mlflow", ignore_errors=True)
    subprocess.run([mlflow, "-c", SAVE, trees, saved], check=True, env=of_peers, cwd=folder, capture_output=True)
    with ExitStack() as stack:
        ours = stack.enter_context(_started([KEIRIN, "serve", folder / model], variables(folder), folder))
        command = [
            fastapi,
            "-m",
            "uvicorn",
            "benchmarks.serving.fastapi_peer:app",
            "--no-access-log",
            "--no-proxy-headers",
        ]
        first = stack.enter_context(_started([*command, "--loop", "uvloop", "--http", "httptools"], of_peers, folder))
        command = [mlflow, "-m", "mlflow", "models", "serve", "-m", saved, "--env-manager", "local", "--workers", "1"]
        second = stack.enter_context(_started([*command, "--host", "127.0.0.1"], of_peers, folder))
        sent: dict[str, tuple[str, list[Any]]] = {
            OURS: (f"{ours}/predict", [{"rows": [row]} for row in rows]),
            PROTOCOL: (f"{ours}/v2/models/{model}/infer", [{"inputs": _tensors(row)} for row in rows]),
            FASTAPI: (f"{first}/predict", [{"rows": [row]} for row in _shortest(matrix)]),
            MLFLOW: (f"{second}/invocations", [{"inputs": [row]} for row in _shortest(matrix)]),
        }
        answers = {name: until(lambda: _answer(url, bodies[0])) for name, (url, bodies) in sent.items()}  # noqa: B023
        (chances,) = keirin.load(folder / model).predict_proba(rows[0]).tolist()
        assert list(answers[OURS]["predictions"][0]["probabilities"].values()) == chances
        assert answers[PROTOCOL]["outputs"][1]["data"] == chances
        assert np.allclose([answers[name]["predictions"] for name in (FASTAPI, MLFLOW)], booster.predict(matrix[:1]))
        targets = {name: (url, folder / f"bodies-{n}.jsonl") for n, (name, (url, _)) in enumerate(sent.items())}
        for name, (_, path) in targets.items():
            path.write_text("".join(json.dumps(body) + "\n" for body in sent[name][1]))
        yield targets


def _shortest(matrix: np.ndarray) -> list[list[float]]:
    """With no more digits than float32 has, so that the peers parse no more than they must."""
    return [[float(str(number)) for number in row] for row in matrix]


def _tensors(row: dict[str, Any]) -> list[dict[str, Any]]:
    kinds = {int: "INT64", str: "BYTES"}
    return [{"name": key, "shape": [1], "datatype": kinds[type(cell)], "data": [cell]} for key, cell in row.items()]


@contextmanager
def _started(command: list[Any], env: dict[str, str], folder: Path) -> Iterator[str]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen([*command, "--port", str(port := free_port())], env=env, cwd=folder, **quiet) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGTERM)  # MLflow's server is a child of its command


def _answer(url: str, body: Any) -> Any:
    with suppress(httpx.TransportError):
        return httpx.post(url, json=body, trust_env=False).raise_for_status().json()
    return None


def _wrk(url: str, bodies: Path, n_connections: int) -> dict[str, float]:
    script = Path(__file__).with_name("rows.lua")
    command = ["wrk", "-t1", f"-c{n_connections}", f"-d{SECONDS}s", "-s", script, url, "--", bodies]
    figures = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    assert not figures["errors"], (url, figures)
    return figures
