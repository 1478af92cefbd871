"""Records what a release stores and offers, in a folder of `fixtures` that is named for it.

Run it once for each release, from the root of a clone, with the Python in which that release is installed:

    /path/to/release/.venv/bin/python -m tests.release.make_fixtures

To add to a release's folder and leave the rest of it alone, name the parts, as in `make_fixtures pickles run_folders`.
The folder's `plugins` are sources, and are kept. A new release starts with a copy of the last one's.
"""

import gzip
import json
import os
import pickle
import shutil
import signal
import sys
import tarfile
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import keirin
from tests.release import made_up, races, surface, using

_ATTEMPTS = 30


def main(parts):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    release = using.FIXTURES / keirin.__version__
    if not parts:
        _start_over(release)
    for record in (record_models, record_pickles, record_plugins, record_home, record_fit, record_run_folders):
        if not parts or record.__name__.removeprefix("record_") in parts:
            with tempfile.TemporaryDirectory() as scratch:
                print(record.__name__)
                record(release, Path(scratch))


def _start_over(release):
    if not release.exists():
        shutil.copytree(using.releases()[-1] / "plugins", release / "plugins")
    for name in ("data", "backbones", "models"):
        shutil.rmtree(release / name, ignore_errors=True)
    made_up.write_data(release / "data")
    made_up.write_backbones(release / "backbones")
    (release / "models").mkdir()


def record_models(release, scratch):
    models = {}
    with using.up(release, scratch / "home", workers=1, plugins=False) as stack:
        facts = {
            "api": surface.of_api(stack.http.get("/openapi.json").json()),
            "commands": surface.of_commands(),
            "python": surface.of_python(),
            "plugins": surface.of_built_in_plugins(),
        }
        _write(release, "surface", {part: sorted(set(found)) for part, found in facts.items()})
        datasets = _upload(stack)
        for name, spec in races.MODELS.items():
            path = _download(stack, stack.client.wait(using.submit(stack.client, spec, datasets)), name)
            model, data = keirin.load(path), _new_data(spec)
            models[name] = {
                "data": data,
                "manifest": model.manifest,
                "said": using.predictions(model, release / "data" / data),
                "exported": using.exported(path, scratch),
            }
        assert len(models["ensemble"]["manifest"]["members"]) > 1
        for name, dataset in races.STARTS.items():
            spec = {"metric": "log_loss", "precision": "fp32", "race": {"max_epochs": 1}}
            start = {"data": races.DATASETS[dataset]["data"], "spec": spec}
            models[name]["start"] = {**start, "outcome": using.start_from(stack, name, start, scratch)}
    _write(release, "models", models)


def record_pickles(release, _):
    """Each has predicted before it is pickled, as a model that a user keeps would have."""
    for name in races.PICKLED:
        model = keirin.load(release / "models" / f"{name}.zip")
        using.predictions(model, release / "data" / _new_data(races.MODELS[name]))
        (release / "models" / f"{name}.pickle").write_bytes(pickle.dumps(model))


def record_plugins(release, scratch):
    jobs = {}
    with using.up(release, scratch / "home", workers=1) as stack:
        datasets = _upload(stack)
        for name, spec in races.PLUGINS.items():
            job, data = using.submit(stack.client, spec, datasets), _new_data(spec)
            jobs[name] = {
                "upload": races.DATASETS[spec["dataset"]],
                "spec": spec,
                "outcome": using.outcome(stack.client, job),
                "data": data,
                "predictions": stack.client.predict(job, release / "data" / data),
            }
            _download(stack, stack.client.get(job), f"plugin-{name}")
    _write(release, "plugins", jobs)


def record_home(release, scratch):
    # Unbroken runs are made in a home of their own, which keeps the archived one small.
    with using.up(release, scratch / "unbroken", workers=1) as stack:
        datasets = _upload(stack)

        def ended(spec):
            outcome = using.outcome(stack.client, using.submit(stack.client, spec, datasets))
            return {"spec": spec, "outcome": outcome if outcome["reproducible"] else None}

        paused = {name: ended(spec) for name, (spec, _) in races.PAUSED.items()}
        later = {name: ended(spec) for name, spec in races.LATER.items()}
        under_way = ended(races.UNDER_WAY)
        derived = using.derive(stack, datasets)

    home = scratch / "home"
    with using.up(release, home, workers=1) as stack:
        client, datasets = stack.client, _upload(stack)
        tokens = {"default": stack.token}
        for owner in ("other", "revoked"):
            tokens[owner] = using.run(release, stack.env, "token", "create", "--owner", owner).stdout.strip()
        using.run(release, stack.env, "token", "revoke", tokens["revoked"])
        with keirin.Client(stack.url, tokens["other"]) as other:
            of_other = other.import_model(release / "models" / "trees-regression.zip")["id"]

        finished = {}
        for name, spec in races.FINISHED.items():
            job, data = client.wait(using.submit(client, spec, datasets, idempotency_key=name)), _new_data(spec)
            finished[name] = {"id": job["id"], "spec": spec, "data": data, **using.served(stack, job, data)}
        client.pack(finished["table"]["id"], "mlp-2")
        client.import_model(release / "models" / "ensemble.zip")
        client.cancel(_paused(stack, races.PAUSED["own-epochs"][0], datasets, 2, 9))
        for name, (spec, (least, most)) in races.PAUSED.items():
            paused[name]["id"] = _paused(stack, spec, datasets, least, most)["id"]
        answers = {path: using.answer(stack.http, path) for path in _paths(client)}
        job = using.submit(client, races.UNDER_WAY, datasets)
        under_way["id"] = job["id"]
        while client.get(job)["epochs_trained"] < 3:
            time.sleep(0.005)
    _archive(home, release / "home.tar.xz")
    record = {"tokens": tokens, "model_of_other": of_other, "datasets": datasets, "answers": answers}
    record |= {"finished": finished, "paused": paused, "later": later, "under_way": under_way, "derived": derived}
    _write(release, "home", {**record, "optuna": version("optuna")})


def record_fit(release, scratch):
    spec = {key: value for key, value in races.UNDER_WAY.items() if key != "dataset"}
    arguments = ["fit", "data/shop.csv", "--label", "spend", "--drop", "note", "--folds", "1", "--seed", "3", "--json"]
    (scratch / "spec.json").write_text(json.dumps(spec))
    whole = [*arguments, "--spec", scratch / "spec.json", "--out", scratch / "model", "--workers", 1]
    env = using.environment(release, scratch / "home", plugins=False)
    unbroken = json.loads(using.run(release, env, *whole).stdout)
    with using.started(release, env, *whole) as process:
        next(line for line in process.stderr if "epoch" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    _archive(scratch / "home", release / "fit.tar.xz")
    resumed = using.run(release, env, *whole)
    assert "Going on after" in resumed.stderr
    record = {"id": json.loads(resumed.stdout)["id"], "winner": unbroken["winner"]}
    _write(release, "fit", {**record, "arguments": arguments, "spec": spec})


def record_run_folders(release, scratch):
    fits = {name: {**fit, "folder": using.run_folder(release, fit, scratch / name)} for name, fit in races.FITS.items()}
    _write(release, "run_folders", fits)


def _upload(stack):
    return {name: using.upload(stack, options)["id"] for name, options in races.DATASETS.items()}


def _new_data(spec):
    data = races.DATASETS[spec["dataset"]]["data"]
    return races.NEW_ROWS.get(data, data)


def _download(stack, job, name):
    path = stack.release / "models" / f"{name}.zip"
    path.write_bytes(stack.http.get(f"/v1/models/{job['model']}/download").raise_for_status().content)
    return path


def _paused(stack, spec, datasets, least, most):
    """A pause lands where it lands, so this tries until one does after that many chunks."""
    client = stack.client

    def n_chunks(job):
        events = client.events(next(iter(job["children"]), job), follow=False)
        return sum(event["event"] == "chunk.done" for event in events)

    for _ in range(_ATTEMPTS):
        job = using.submit(client, spec, datasets)
        while n_chunks(job) < least and client.get(job)["status"] in ("queued", "running"):
            time.sleep(0.002)
        if stack.http.post(f"/v1/jobs/{job['id']}/pause").is_success:
            time.sleep(0.5)
            while any(worker["status"] == "busy" for worker in stack.http.get("/v1/workers").json()["items"]):
                time.sleep(0.1)
            if n_chunks(job) <= most and client.get(job)["status"] == "paused":
                return job
        client.delete(job)
        for model in client.models():
            if model["job"] is None and model["created_at"] > job["created_at"]:
                client.delete(model)
    raise RuntimeError(f"No pause landed after {least} to {most} chunks of {spec}.")


def _paths(client):
    yield from ("/v1/datasets", "/v1/jobs", "/v1/models")
    yield from (f"/v1/datasets/{dataset['id']}" for dataset in client.datasets())
    for model in client.models():
        yield from (f"/v1/models/{model['id']}{rest}" for rest in ("", "/insights", "/download"))
    for job in client.jobs():
        rests = ["", "/definitions", "/events?follow=false", "/pareto", "/report.csv", "/report.html"]
        for definition in client.definitions(job):
            rests += [f"/definitions/{definition['name']}"] * (definition["epoch"] > 0)
            rests += [f"/debug/{definition['name']}"] * bool(job["spec"] and job["spec"].get("debug"))
        yield from (f"/v1/jobs/{job['id']}{rest}" for rest in rests)


def _archive(home, path):
    """Without logs, which name this machine's paths, and pipes, which a safe extraction refuses.

    Every file dates from 1970, so a blob that a later release takes for an orphan is old enough to be collected.
    """

    def stripped(member):
        if member.isfifo() or member.name.endswith(".log"):
            return None
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path, "w:xz") as archive:
        archive.add(home, "home", filter=stripped)


def _write(release, name, record):
    (release / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(record, indent=1).encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1:])
