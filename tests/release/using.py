"""Uses Keirin from outside, in the same way whether it is a release that is being recorded or today's code."""

import csv
import gzip
import hashlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import time
import warnings
import zipfile
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
from click.testing import CliRunner

import keirin

KEIRIN = str(Path(sys.executable).with_name("keirin"))
FIXTURES = Path(__file__).with_name("fixtures")
BACKBONES = ("./backbones/dinov2", "./backbones/resnet")  # relative to a release's folder, so that no path is stored


def releases():
    return sorted(path for path in FIXTURES.iterdir() if path.is_dir())


def recorded(release, name):
    return json.loads(gzip.decompress((release / f"{name}.json.gz").read_bytes()))


def unpacked(archive, folder):
    """The home in one of a release's archives."""
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / "home"


def command():
    """What the `keirin` script calls."""
    return entry_points(group="console_scripts")["keirin"].load()


def run_here(*arguments):
    """The command in this process, which saves importing torch again."""
    return CliRunner().invoke(command(), list(map(str, arguments)), catch_exceptions=False)


def environment(release, home, *, plugins=True):
    env = {name: value for name, value in os.environ.items() if not name.startswith("KEIRIN_")}
    env |= {"KEIRIN_HOME": str(home), "KEIRIN_BACKBONES": ",".join(BACKBONES), "KEIRIN_DEVICE": "cpu"}
    env["HF_HUB_OFFLINE"] = "1"
    if plugins:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(release / "plugins"), env.get("PYTHONPATH")]))
    return env


def run(release, env, *arguments):
    done = subprocess.run([KEIRIN, *map(str, arguments)], cwd=release, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@contextmanager
def started(release, env, *arguments):
    with subprocess.Popen(
        [KEIRIN, *map(str, arguments)],
        cwd=release,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def up(release, home, *, workers, token=None, plugins=True):
    """`keirin up`, with clients that send `token`, or else the one that it prints."""
    env = environment(release, home, plugins=plugins)
    with started(release, env, "up", "--port", 0, "--workers", workers) as process:
        printed = dict(re.findall(r"export (\w+)=(\S+)", process.stdout.readline() + process.stdout.readline()))
        assert printed, process.stderr.read()
        url, token = printed["KEIRIN_URL"], token or printed["KEIRIN_TOKEN"]
        with keirin.Client(url, token) as client, http_client(url, token) as http:
            env |= {"KEIRIN_URL": url, "KEIRIN_TOKEN": token}
            yield SimpleNamespace(release=release, url=url, token=token, env=env, client=client, http=http)


def http_client(url, token):
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


def answer(http, path):
    """A GET's answer, in a form that can be stored and compared."""
    response = http.get(path)
    kind = response.headers["content-type"].partition(";")[0]
    if kind == "text/csv":
        body = list(csv.DictReader(io.StringIO(response.text)))
    elif kind == "text/event-stream":
        found = re.findall(r"^id: (\d+)\nevent: (\S+)\ndata: (.*)$", response.text, re.MULTILINE)
        body = [{"id": int(number), "event": event, "data": json.loads(data)} for number, event, data in found]
    elif kind == "application/zip":
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            body = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}
    elif response.is_success and kind == "application/json":
        body = response.json()
    else:  # a page's code and an error's wording are free to change
        body = None
    return {"status": response.status_code, "type": kind, "body": body}


def predictions(model, data):
    """All that a `keirin.Model` says of some data."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        said = {"labels": model.predict(data).tolist(), "metrics": model.evaluate(data)}
        if model.manifest["task"] != "regression":
            said |= {"classes": model.classes_.tolist(), "probabilities": model.predict_proba(data).tolist()}
    return said


def exported(model, folder):
    """The inputs of a model's ONNX graph, and its outputs for made-up ones. None if the model is refused."""
    import onnxruntime

    if run_here("export", model, "--onnx", folder / "model.onnx").exit_code:
        return None
    inputs = json.loads((folder / "model.onnx.json").read_text())["inputs"]
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    outputs = session.run(None, {one["name"]: _made_up(one) for one in inputs})
    named = {output.name: values.tolist() for output, values in zip(session.get_outputs(), outputs, strict=True)}
    return {"inputs": inputs, "outputs": named}


def _made_up(described, n_rows=3, n_bytes=16):
    shape = [n_rows, *(size if isinstance(size, int) else n_bytes for size in described["shape"][1:])]
    numbers = np.arange(np.prod(shape)).reshape(shape) * 7 + 3
    if described["type"] == "string":
        return np.array(described["categories"], object)[numbers % len(described["categories"])]
    return (numbers % {"bool": 2, "int64": n_bytes}.get(described["type"], 251)).astype(described["type"])


def upload(stack, options):
    return stack.client.upload(**{**options, "data": stack.release / "data" / options["data"]})


def submit(client, spec, datasets, **keys):
    """`datasets` has the id for the name that stands in the spec."""
    return client.submit(datasets[spec["dataset"]], spec, **keys)


def served(stack, model, data):
    path = stack.release / "data" / data
    return {"predictions": stack.client.predict(model, path), "evaluation": stack.client.evaluate(model, path)}


def derive(stack, datasets):
    """Datasets that are made from the stored uploads of others, which are thus read again."""
    more = stack.release / "data" / "colour-more.zip"
    form = {"from": (None, datasets["binary"]), "label": (None, "colour"), "seed": (None, "1")}
    made = {
        "table": stack.http.post("/v1/datasets", files=form).raise_for_status().json(),
        "zip": stack.client.add_files(datasets["colour"], more),
        "tar": stack.client.add_files(datasets["grey"], more),
    }
    while made["table"]["status"] == "preparing":
        time.sleep(0.1)
        made["table"] = stack.client.get(made["table"])
    keys = ("status", "kind", "rows", "task", "label", "classes", "columns", "parts")
    return {name: {key: dataset[key] for key in keys} for name, dataset in made.items()}


def start_from(stack, name, start, scratch):
    (scratch / "spec.json").write_text(json.dumps(start["spec"]))
    flags = ["--start-from", f"models/{name}.zip", "--spec", scratch / "spec.json", "--out", scratch / "started"]
    done = run(stack.release, stack.env, "fit", f"data/{start['data']}", *flags, "--folds", 1, "--json")
    return outcome(stack.client, json.loads(done.stdout))


def run_folder(release, fit, scratch):
    """The name of the folder that a `keirin fit` would go on from. The command is stopped once it has made it."""
    scratch.mkdir()
    (scratch / "spec.json").write_text(json.dumps(fit["spec"]))
    flags = ["--out", scratch / "model", "--workers", 1, *(["--spec", scratch / "spec.json"] if fit["spec"] else [])]
    env = environment(release, scratch / "home", plugins=False)
    with started(release, env, "fit", *fit["arguments"].split(), *flags) as process:
        while not (found := list(scratch.glob("home/fits/*"))):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
    return found[0].name


def outcome(client, job):
    """How a job ended, without what depends on the clock."""
    job = client.wait(job)
    keys = ("name", "family", "params", "training", "status", "epoch", "best_epoch", "score", "parent", "forked_at")
    return {
        **{key: job[key] for key in ("winner", "epochs_trained", "metric")},
        # A job that the release began may go on here on another kind of CPU, and then rightly says so.
        "reproducible": job["reproducible"] or job["reproducible_reason"].startswith("it ran on both CPU"),
        "definitions": [{key: definition[key] for key in keys} for definition in client.definitions(job)],
    }


def differences(then, now, *, tolerance=0.0, at=""):
    """Where `now` departs from `then`. It may have more keys. The tolerance is relative above 1, and absolute below."""
    if isinstance(then, dict) and isinstance(now, dict):
        found = [f"{at}/{key} is gone" for key in then if key not in now]
        pairs = [(key, then[key], now[key]) for key in then if key in now]
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            return [f"{at} had {len(then)} items, and has {len(now)}"]
        found, pairs = [], zip(range(len(then)), then, now, strict=True)
    else:
        is_near = type(then) is type(now) is float and abs(then - now) <= tolerance * max(1, abs(then))
        return [] if is_near or then == now else [f"{at} was {then!r}, and is {now!r}"]
    for key, old, new in pairs:
        found += differences(old, new, tolerance=tolerance, at=f"{at}/{key}")
    return found
