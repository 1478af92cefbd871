import json
from dataclasses import asdict

import pytest

from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.errors import InputError
from keirin.planning.plan import Plan
from keirin.planning.planner import plan_job
from keirin.plugins import Definition
from keirin.spec.files import parse_seconds, read_spec_file
from keirin.spec.records import JobSpec
from keirin.spec.schemas import load_spec


def load(**keys):
    return load_spec({"dataset": "ds", **keys})


def one(**definition):
    return {"definitions": [definition]}


def planned(task="binary", validation_varies=True, **keys):
    classes = {"binary": {"no": 90, "yes": 10}, "multiclass": {"a": 1, "b": 1, "c": 1}, "regression": {}}[task]
    profile = Profile(rows=100, unlabelled=0, task=task, label="y", classes=classes, columns=(), format={}, warnings=())
    return plan_job(
        load(**keys),
        profile,
        SplitSizes(train=64, validation=16, test=20, folds=1, validation_varies=validation_varies),
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"metrc": "auc"}, 'metrc: Unknown key. Did you mean "metric"?'),
        ({"max_epochs": 3}, 'max_epochs: Unknown key here. It belongs under "race".'),
        ({"race": {"max_epoch": 3}}, 'race.max_epoch: Unknown key. Did you mean "max_epochs"?'),
        (one(params={"width": [3]}), 'definitions[0].params.width: Unknown key. Did you mean "widths"?'),
        (one(params={"widths": [8, 0]}), "definitions[0].params.widths[1]: 0 is out of range"),
        (one(params={"dropout": 1}), "dropout: 1.0 is out of range: it must be at least 0 and below 1."),
        (one(family="mpl"), 'There is no family "mpl". Did you mean "mlp"?'),
        (one(training={"lr": -1}), "definitions[0].training.lr: -1.0 is out of range: it must be above 0."),
        (one(training={"lr": float("nan")}), "training.lr"),
        (one(training={"batch_size": 1.5}), "batch_size: Expected a whole number."),
        (one(training={"batch_size": True}), "batch_size: Expected a whole number."),
        (one(training={"optimizer": "adan"}), '"adan" is not a choice'),
        (one(training={"momentum": 0.9}), "momentum: Applies to optimizer sgd or rmsprop, not to adamw."),
        (one(training={"optimizer": "sgd", "nesterov": True}), "nesterov: Needs a momentum above 0"),
        (one(training={"min_lr": 1}), "min_lr: 1.0 is above lr"),
        (one(name="a\x00b"), "printable"),
        (one(name=".."), "cannot be part of a URL"),
        ({"definitions": []}, "definitions: The list is empty."),
        ({"definitions": [{"name": "a"}, {"name": "a"}]}, '2 definitions are named "a"'),
        ({"race": {"eta": 1}}, "race.eta: 1 is out of range: use 2 to 100."),
        ({"race": {"policy": "halve"}}, 'Did you mean "halving"?'),
        ({"race": {"min_epochs": 30}}, "race.min_epochs: 30 is above max_epochs, 27."),
        ({"race": {"margin": 0.1, "relative_margin": 0.1}}, "not both"),
        ({"race": {"require_stop_at": True}}, "Needs stop_at"),
        ({"race": []}, "race: Expected keys with values"),
        ({"time": 0}, "time: 0.0 is out of range"),
        ({"metric": "rmse"}, '"rmse" does not suit a binary task. Choose from accuracy, auc, balanced_accuracy, f1,'),
        ({"positive": "yess"}, 'There is no class "yess". Did you mean "yes"?'),
        ({"race": {"stop_at": 95}}, "Scores are fractions, not percents."),
        (one(training={"loss": "mse"}), 'definitions[0].training.loss: "mse" does not suit a binary task.'),
    ],
)
def test_a_bad_spec_is_refused_with_the_field_and_the_cause(spec, message):
    with pytest.raises(InputError) as refusal:
        planned(**spec)
    assert message in str(refusal.value)
    assert len(refusal.value.fields) == 1


@pytest.mark.parametrize(
    ("task", "metric", "positive", "loss"),
    [
        ("binary", "auc", "yes", "cross_entropy"),
        ("multiclass", "accuracy", None, "cross_entropy"),
        ("regression", "rmse", None, "mse"),
    ],
)
def test_defaults_follow_the_task(task, metric, positive, loss):
    plan, definitions = planned(task, race={"max_epochs": 5}, families=["trees", "mlp"])
    assert (plan.metric, plan.positive) == (metric, positive)
    assert {(d.training.loss, d.training.epochs, d.last_epoch) for d in definitions} == {(loss, 5, 5)}


def test_the_default_margin_is_relative_for_an_error():
    assert planned(race={"policy": "margin"})[0].race.margin == 0.2
    assert planned("regression", race={"policy": "margin"})[0].race.relative_margin == 0.2


def test_auc_gives_way_to_log_loss_when_validation_holds_one_class():
    assert planned(validation_varies=False)[0].metric == "log_loss"
    with pytest.raises(InputError, match="undefined"):
        planned(validation_varies=False, metric="auc")


def test_a_settled_spec_can_be_stored_and_submitted_again():
    plan, definitions = planned()
    stored, listed = json.loads(json.dumps([plan.to_json(), list(map(asdict, definitions))]))
    assert (Plan.from_json(stored), list(map(Definition.from_json, listed))) == (plan, definitions)
    again = stored | {
        "definitions": [{key: d[key] for key in d.keys() - {"last_epoch", "starts_from"}} for d in listed]
    }
    assert planned(**again) == (plan, definitions)
    spec = load_spec(again)
    assert JobSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec


YAML = "positive: yes\nrace: {policy: none}\ndefinitions:\n  - training: {lr: 1e-3, nesterov: false}\n"
JSON = '{\n\t"positive": "yes", "race": {"policy": "none"},\n\t"definitions": [{"training": {"lr": 1e-3}}]\n}'


@pytest.mark.parametrize("text", [YAML, JSON, YAML.replace("\n", "\r\n")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_file_means_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "spec").write_bytes(text.encode(encoding))
    assert load(**read_spec_file(tmp_path / "spec")) == load(positive="yes", race={"policy": "none"}, **one())


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "gekündigt"), ("cp1251", "высокий"), ("utf-8", "é")])
def test_a_spec_file_may_be_saved_in_a_code_page(tmp_path, encoding, word):
    (tmp_path / "spec").write_bytes(f"positive: {word}\n".encode(encoding))
    assert read_spec_file(tmp_path / "spec") == {"positive": word}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("- a", "keys with values"),
        ("a: 1\nb: [", "line 2"),
        ("seed: 1\nseed: 2", 'line 2.*"seed" is given twice'),
    ],
)
def test_a_broken_spec_file_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_spec_file(tmp_path / "spec.yaml")


def test_lengths_of_time():
    assert [parse_seconds(text) for text in ("90", "90s", "5m", "2 min", "1.5H", "1h30m")] == [
        90,
        90,
        300,
        120,
        5400,
        5400,
    ]
    for text in ("", "0", "-5", "5 days", "1.2.3", "5ms"):
        with pytest.raises(InputError):
            parse_seconds(text)


def test_a_whole_number_may_be_written_with_a_point():
    assert repr(load_spec({"dataset": "-", "race": {"max_epochs": 27.0}}).race.max_epochs) == "27"
    with pytest.raises(InputError, match="Expected a whole number"):
        load_spec({"dataset": "-", "race": {"max_epochs": 27.5}})
