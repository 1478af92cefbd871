"""The manual's examples run as printed, and its reference tables name what the code has."""

import csv
import gzip
import inspect
import json
import os
import re
import subprocess
import sys
import tomllib
from collections import ChainMap
from dataclasses import asdict
from pathlib import Path

import click
import httpx
import pytest
import yaml

import keirin
from keirin import callbacks, limits, plugins, registry, tensorfile
from keirin.data.cells import table
from keirin.families import load_family
from keirin.families.layers import schema as layers_schema
from keirin.model.manifest import FORMAT_VERSION
from keirin.settings import Settings
from keirin.spec.definition_schema import DefinitionSchema
from keirin.spec.files import read_spec_file
from keirin.spec.records import Evaluator, FromReport, Search
from keirin.spec.schemas import JobSpecSchema, RaceSchema, load_spec
from keirin.spec.search_schemas import EvaluatorSchema, FromReportSchema, LimitsSchema, SearchSchema
from keirin.spec.training_schema import TrainingSchema
from keirin.store.migrate import HEAD
from keirin.store.models import INSIGHTS_VERSION
from keirin.tuning import archive
from keirin_api import prediction_bodies as predictions
from keirin_api import records
from keirin_api.resources import datasets, diagnostics, workers
from keirin_cli.listing import LISTED
from keirin_cli.main import main
from tests.support import commands, servers
from tests.support.plugins import install, install_example
from tests.support.samples import ROOT

pytestmark = pytest.mark.everyday  # but for those that need the server, or are marked slow

N_ROWS = 500
CLASSES = ["<=50K", ">50K"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    found = [code for tag, code in FENCED.findall(page(name)) if tag == language]
    assert found, f"{name} has no {language} block"
    return found


def sections(name):
    """Each heading, with the prose and tables up to the next."""
    _, *parts = re.split(r"^#+ (.*)$", FENCED.sub("", page(name)), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def spans(text):
    return set(re.findall(r"`([^`]+)`", text))


def rows(text):
    """The cells of each table row that starts with code, by that code."""
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| `")]
    return {first.strip("`"): rest for first, *rest in cells}


@pytest.fixture
def clone(tmp_path):
    """Stands in for the root of a clone. Its Adult file is cut short, so that a race takes seconds."""
    folder = tmp_path / "clone"
    (folder / "examples").mkdir(parents=True)
    lines = gzip.decompress((ROOT / "examples/adult.csv.gz").read_bytes()).splitlines(keepends=True)
    (folder / "examples/adult.csv.gz").write_bytes(gzip.compress(b"".join(lines[: N_ROWS + 1])))
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory, redis_url):
    with commands.up(tmp_path_factory.mktemp("server"), workers=1, broker_url=redis_url) as running:
        running.exports = {name: running.env[name] for name in ("KEIRIN_URL", "KEIRIN_TOKEN")}
        yield running


def run(command, folder, env):
    path = os.pathsep.join([str(Path(commands.KEIRIN).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **env}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_bash(name, folder, **env):
    return run(["bash", "-euo", "pipefail", "-c", "\n".join(blocks(name, "bash"))], folder, env)


def run_python(name, folder, then, **env):
    """Run the page's examples as one program, and return the value of the expression `then`."""
    program = "\n".join([*blocks(name, "python"), f"import json; print(json.dumps({then}))"])
    return json.loads(run([sys.executable, "-c", program], folder, env).splitlines()[-1])


def read_json(path):
    return json.loads(path.read_text())


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_curl_walk_through_uploads_races_predicts_and_downloads(server, clone):
    servers.program("curl")
    servers.program("jq")
    run_bash("docs/api.md", clone, **server.exports)

    dataset, job = read_json(clone / "dataset.json"), read_json(clone / "job.json")
    assert (dataset["seed"], job["dataset"], job["status"], job["task"]) == (0, dataset["id"], "succeeded", "binary")
    assert job["winner"]["test"]["auc"] > 0.8

    stream = (clone / "events.txt").read_text()
    events = [(kind, json.loads(data)) for kind, data in re.findall(r"^event: (.+)\ndata: (.+)$", stream, re.MULTILINE)]
    assert blocks("docs/api.md", "")[0] in stream
    assert events[-1] == ("job.status", {"status": "succeeded", "error": None})
    assert sum(kind == "definition.epoch" for kind, _ in events) == job["epochs_trained"] > 10
    documented = rows(sections("docs/api.md")["Events"])
    seen = {kind: {key for other, data in events if other == kind for key in data} for kind, _ in events}
    assert seen.pop("job.winner") <= job["winner"].keys()
    unlisted = ("job.warning", "job.winner", "definition.output")
    assert seen == {kind: spans(data) for kind, (data,) in documented.items() if kind not in unlisted}

    (of_row,) = read_json(clone / "prediction.json")["predictions"]
    of_file, offline = read_json(clone / "predictions.json")["predictions"], read_csv(clone / "predictions.csv")
    assert of_row["prediction"] == "<=50K"
    assert of_row["probabilities"] == pytest.approx(of_file[0]["probabilities"], abs=1e-5)
    assert len(offline) == N_ROWS
    assert [float(row["probability_>50K"]) for row in offline] == pytest.approx(
        [answer["probabilities"][">50K"] for answer in of_file], abs=1e-5
    )

    shown, problem = json.loads(blocks("docs/api.md", "json")[0]), read_json(clone / "problem.json")
    assert problem.pop("title") in (shown.pop("title"), "Unprocessable Content")  # as Python 3.13 words it
    assert problem == shown


def test_the_readmes_commands_fit_and_predict(server, clone):
    run_bash("README.md", clone, **server.exports)
    predicted = read_csv(clone / "predictions.csv")
    assert len(predicted) == N_ROWS
    assert sorted({row["prediction"] for row in predicted}) == CLASSES


@pytest.mark.slow
def test_the_readmes_python_fits_and_predicts(clone):
    assert run_python("README.md", clone, "probabilities.shape") == [N_ROWS, 2]


def test_the_command_examples_run(server, clone):
    run_bash("docs/commands.md", clone, **server.exports)
    assert read_json(clone / "model/manifest.json")["metric"] == "accuracy"
    assert list(read_csv(clone / "predictions.csv")[0]) == ["age", "prediction", *(f"probability_{c}" for c in CLASSES)]
    assert read_json(clone / "scores.json")["rows"] == N_ROWS
    named = {name for name in spans(sections("docs/architecture.md")["Stored formats"]) if "." in name}
    assert {path.name for path in (clone / "model").iterdir()} == named - {
        "weights-2.safetensors",
        "backbone-….safetensors",
        "intervals.safetensors",
    } | {"report.csv", "report.html", "validation.csv"}


def test_the_python_examples_give_one_model_with_and_without_a_server(server, clone):
    then = "[list(labels), list(probabilities), answers, problems, min(scores)]"
    labels, columns, answers, problems, score = run_python("docs/python.md", clone, then, **server.exports)
    assert columns == CLASSES
    assert score > 0.7
    assert len(labels) == 5
    assert labels == [answer["prediction"] for answer in answers]
    assert (clone / "model/weights.safetensors").read_bytes() == (
        clone / "served-model/weights.safetensors"
    ).read_bytes()
    assert json.dumps(problems) in page("docs/python.md")


@pytest.mark.slow
def test_the_script_of_the_page_on_tuning_passes_its_check_and_races(clone):
    script, loading = blocks("docs/tune.md", "python")
    (clone / "train.py").write_text(script)
    (clone / "spec.yaml").write_text(blocks("docs/tune.md", "yaml")[0])
    assert re.search(r"equals an unbroken one.*accuracy 0\.9.*importance\n +lr ", run_bash("docs/tune.md", clone), re.S)
    assert "'0.weight'" in run([sys.executable, "-c", f"{loading}print(weights)"], clone, {})


@pytest.mark.slow
def test_the_script_for_those_who_come_from_optuna_gives_back_its_best_net(clone):
    own = """import keirin, torch
X = torch.randn(300, 2); Y = (X[:, 0] > 0).long()
make_net = lambda width: torch.nn.Sequential(torch.nn.Linear(2, width), torch.nn.Linear(width, 2))
validate = lambda net: (net(X).argmax(1) == Y).float().mean().item()
def train_one_epoch(net, optimizer):
    optimizer.zero_grad(); torch.nn.functional.cross_entropy(net(X), Y).backward(); optimizer.step()
"""
    (script,) = blocks("docs/from-optuna-or-ray.md", "python")
    printed = run([sys.executable, "-c", f"{own}{script}print(validate(net) == result.score > 0.9)"], clone, {})
    assert printed.endswith("True\n")


@pytest.mark.slow
def test_xgboost_races_by_the_printed_command(clone, tmp_path):
    _, fit = blocks("docs/plugins.md", "")[0].splitlines()
    run(fit.split(), clone, {"PYTHONPATH": str(install_example(tmp_path / "site"))})
    raced = {row["family"] for row in read_csv(clone / "model/report.csv") if row["status"] != "failed"}
    assert raced == {"xgboost", "trees", "mlp"}


@pytest.mark.slow
def test_the_example_plugins_race_through_their_entry_points(clone, tmp_path):
    package = tomllib.loads(blocks("docs/plugins.md", "toml")[0])
    site = install(tmp_path / "site", package["project"]["name"], package["project"]["entry-points"])
    for code in blocks("docs/plugins.md", "python"):
        (site / code.partition("\n")[0].removeprefix("# ")).write_text(code)
    assert {path.stem for path in site.glob("*.py")} == set(package["tool"]["setuptools"]["py-modules"])
    (clone / "spec.yaml").write_text(blocks("docs/plugins.md", "yaml")[0])

    options = ["--spec", "spec.yaml", "--workers", 1, "--json"]
    fitted = commands.keirin("fit", "examples/adult.csv.gz", *options, cwd=clone, env={"PYTHONPATH": str(site)})

    winner = json.loads(fitted.stdout)["winner"]
    assert winner["test"]["brier"] < winner["baseline"]["brier"]
    best, loser = read_csv(clone / "model/report.csv")
    assert (best["name"], best["family"], best["epoch"], best["metric"]) == ("gated", "gated", "4", "brier")
    assert json.loads(best["training"])["loss"] == "smoothed"
    assert (loser["status"], loser["epoch"], loser["reason"]) == ("pruned", "2", "lost the audition")


@pytest.mark.parametrize(
    "example",
    [
        b
        for name in ("job-spec", "models", "images", "bytes", "contents", "search", "pipelines", "diagnostics")
        for b in blocks(f"docs/{name}.md", "yaml")
    ],
    ids=len,
)
def test_a_spec_example_loads(example, tmp_path):
    (tmp_path / "spec.yaml").write_text(example)
    given = read_spec_file(tmp_path / "spec.yaml")
    spec = load_spec({**given, "dataset": "-"})
    assert given["race"].items() <= asdict(spec.race).items()


@pytest.mark.parametrize(
    ("heading", "schema", "path"),
    [
        ("The job", JobSpecSchema, []),
        ("The race", RaceSchema, ["race"]),
        ("Definitions", DefinitionSchema, ["definitions", 0]),
        ("Training", TrainingSchema, ["definitions", 0, "training"]),
    ],
)
def test_every_spec_key_is_documented_with_its_default_and_choices(heading, schema, path):
    spec = load_spec({"dataset": "-", "definitions": [{}]})
    defaults = vars(spec) | spec.to_json()
    for step in path:
        defaults = defaults[step]
    documented, fields = rows(sections("docs/job-spec.md")[heading]), schema().fields
    assert documented.keys() == fields.keys()
    for key, (default, meaning) in documented.items():
        if default.startswith("`"):
            assert yaml.safe_load(default.strip("`")) == defaults[key], key
        elif default == "none":
            assert defaults[key] is None, key
        assert set(fields[key].metadata.get("enum", ())) <= spans(meaning), key


@pytest.mark.parametrize("family", registry.families.names())
def test_every_parameter_of_a_family_is_documented_with_its_default(family):
    text = ChainMap(*(sections(f"docs/{name}.md") for name in ("models", "images", "bytes", "contents")))
    groups = {"Nets": "mlp tabm resnet_mlp", "Generated nets": "convnet resnet", "Patches": "perceiver byte_convnet"}
    groups |= {"Trees": "trees catboost", "Models that hold their rows": "gaussian_process neighbours"}
    groups |= {"Families on features": "sparse_linear featurized"}
    shared = "".join(text[heading] for heading, names in groups.items() if family in names.split())
    documented = {key: cells[0] for key, cells in rows(shared + text[f"`{family}`"]).items() if len(cells) == 2}
    actual = registry.families.create(family).schema().load({})
    actual |= {"params": {}} if family == "featurized" else {}  # they load as the inner family's defaults
    if family == "layers":
        assert {name for key in documented for name in spans(f"`{key}`")} == {*actual, *layers_schema._SCHEMAS}
        return
    assert {
        key: None if cell == "none" else yaml.safe_load(cell.strip("`")) for key, cell in documented.items()
    } == actual


@pytest.mark.parametrize(
    ("name", "heading", "schema", "record"),
    [
        ("search", "Keys", SearchSchema, Search()),
        ("search", "Limits", LimitsSchema, None),
        ("pipelines", "Starting from a report", FromReportSchema, FromReport()),
        ("pipelines", "Evaluators", EvaluatorSchema, Evaluator()),
    ],
)
def test_every_key_of_a_search_or_a_pipeline_is_documented(name, heading, schema, record):
    documented = rows(sections(f"docs/{name}.md")[heading])
    assert documented.keys() == schema().fields.keys()
    for key, (default, _) in documented.items():
        if default.startswith("`"):
            assert yaml.safe_load(default.strip("`")) == getattr(record, key), key
    assert {*registry.samplers.names(), *registry.scores.names()} <= rows(page("docs/search.md")).keys()


def test_the_families_own_training_settings_are_documented():
    header, *lines = re.findall(r"^\| ([a-z][a-z_, -]+) \|((?:[^|\n]*\|){7})$", page("docs/job-spec.md"), re.MULTILINE)
    keys, seen = [cell.strip(" `") for cell in header[1].split("|")[:-1]], set()
    augmentation = {
        key: yaml.safe_load(cells[0].strip("`"))
        for key, cells in rows(sections("docs/images.md")["Augmentation"]).items()
    }
    for names, cells in lines:
        stated = {
            key: yaml.safe_load(cell) for key, cell in zip(keys, cells.split("|")[:-1], strict=True) if cell.strip()
        }
        for name in names.split(", "):
            family = name.split()[-1]
            params = registry.families.create(family).schema().load({"frozen": False} if "fine-tuned" in name else {})
            sees_pixels = load_family(family).takes == "images" and not params.get("frozen")
            assert load_family(family).training_defaults(params) == (augmentation if sees_pixels else {}) | stated, name
            seen.add(family)
    assert seen == {name for name in registry.families.names() if load_family(name).takes not in ("table", "contents")}


def test_every_built_in_plugin_is_documented():
    kinds = (registry.families, registry.policies, registry.metrics, registry.losses)
    named = spans("".join(sections("docs/job-spec.md").values()))
    assert {name for kind in kinds for name in kind.names()} <= named


def test_the_table_of_routes_is_that_of_the_server(server):
    paths = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()["paths"]
    served = {
        f"{method.upper()} {re.sub(r'{[a-z]+_id}', '{id}', path)}": min(operation["responses"])
        for path, operations in paths.items()
        for method, operation in operations.items()
        if method != "parameters"
    }
    documented = {route: status for route, (status, _) in rows(sections("docs/api.md")["Routes"]).items()}
    assert documented == served | {"GET /openapi.json": "200"}


@pytest.mark.parametrize(
    ("heading", "schemas"),
    [
        ("Datasets", [datasets.NewDatasetSchema, records.DatasetSchema, records.ColumnSchema, records.PartsSchema]),
        ("Jobs", [records.JobSchema, records.WebhookSchema, records.WinnerSchema, records.MemberSchema]),
        ("Definitions", [records.DefinitionWithCurveSchema, records.EvaluatedSchema]),
        ("Models", [records.ModelSchema]),
        ("Workers", [workers.WorkerSchema]),
        ("Predictions", [predictions.PredictionsSchema, predictions.PredictionSchema, predictions.EvaluationSchema]),
    ],
)
def test_every_field_of_a_record_is_documented(heading, schemas):
    fields = {field.data_key or name for schema in schemas for name, field in schema().fields.items()}
    assert fields - {"id", "status", "created_at", "error"} <= spans(sections("docs/api.md")[heading])


@pytest.mark.parametrize(
    ("heading", "schemas"),
    [
        ("Every epoch", [records.EpochSchema, records.ClassFiguresSchema]),
        ("Debugging", [diagnostics.DebugSchema]),
        ("Insights", [diagnostics.InsightsSchema]),
    ],
)
def test_every_field_of_the_diagnostics_is_documented(heading, schemas):
    assert {name for schema in schemas for name in schema().fields} <= spans(sections("docs/diagnostics.md")[heading])


def test_every_limit_is_stated():
    stated = re.findall(r"\| ([\d,]+)( GiB| MiB|)", sections("docs/api.md")["Limits"])
    values = [int(n.replace(",", "")) << {" GiB": 30, " MiB": 20, "": 0}[unit] for n, unit in stated]
    actual = [value for name, value in vars(limits).items() if name.isupper()]
    assert all(values.count(value) >= actual.count(value) for value in actual), (values, actual)


def leaves(command, name):
    if isinstance(command, click.Group):
        for word, inner in command.commands.items():
            yield from leaves(inner, f"{name} {word}")
    else:
        yield name, {flag for param in command.params if isinstance(param, click.Option) for flag in param.opts}


def test_every_command_is_documented_with_its_own_flags():
    def flags(text):
        return {span.split()[0] for span in spans(text) if span.startswith("-")}

    documented = {}
    for heading, text in sections("docs/commands.md").items():
        shared = flags(text.partition("\n|")[0])
        entries = {usage: shared | flags(does) for usage, (does, *_) in rows(text).items()}
        for usage, found in (entries | {heading.strip("`"): flags(text)}).items():
            if command := re.match(r"keirin( [a-z]+)+", usage):
                documented[command[0]] = found
    assert documented == dict(leaves(main, "keirin"))


def test_the_help_lists_each_command_with_its_own_summary():
    assert {name: command.get_short_help_str(200) for name, command in main.commands.items()} == {
        name: summary for name, (_, summary) in LISTED.items()
    }


def test_every_setting_is_documented():
    tables = [sections(f"docs/{name}.md")["Settings"] for name in ("commands", "operations")]
    assert Settings(home=Path()).to_environment().keys() <= rows("".join(tables)).keys()


def test_every_public_name_is_documented():
    def words(name):
        return set(re.findall(r"\w+", " ".join(spans(FENCED.sub("", page(name))))))

    members = {name for kind in (keirin.Client, keirin.Model) for name in vars(kind) if not name.startswith("_")}
    arguments = {name for function in (keirin.fit, keirin.tune) for name in inspect.signature(function).parameters}
    assert {*keirin.__all__, *members, *arguments} <= words("docs/python.md")
    assert {name for name in dir(keirin.Run()) if name[0] != "_"} <= words("docs/tune.md")
    assert set(callbacks.__all__) <= words("docs/tune.md") | words("docs/export.md")
    assert set(plugins.__all__) <= words("docs/plugins.md")


def test_the_stored_formats_have_the_stated_versions():
    text = sections("docs/architecture.md")["Stored formats"]
    stated = {
        what: version
        for names, version in re.findall(r"^\| ([a-z, ]+) \|[^|]+\| (\d+)", text, re.MULTILINE)
        for what in names.split(", ")
    }
    actual = {"model": FORMAT_VERSION, "parsed table": table.VERSION, "database": HEAD, **tensorfile._VERSIONS}
    actual["code"] = archive.VERSION
    actual["insights"] = INSIGHTS_VERSION
    actual["encoded dataset"] = actual.pop("dataset")
    assert stated == {what: str(version) for what, version in actual.items()}


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = [f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")]
    assert set(pages) == set(re.findall(r"\]\((docs/\S+\.md)\)", sections("README.md")["Docs"]))
    for name in ["README.md", *pages]:
        for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]+))?\)", FENCED.sub("", page(name))):
            target = (ROOT / name).parent / path if path else ROOT / name
            assert target.exists(), f"{name} links to {path}"
            if anchor:
                anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in sections(target)}
                assert anchor in anchors, f"{name} links to {path}#{anchor}"
