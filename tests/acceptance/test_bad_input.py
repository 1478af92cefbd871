"""Bad input gets exit 2 and one message that names the cause, before any training."""

import pytest

from tests.support import samples
from tests.support.commands import contents, invoke


def refusal(*arguments, env=None):
    done = invoke(*arguments, code=2, env=env)
    assert done.stdout == "" and done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.fixture(autouse=True)
def bad_files(folder):
    (folder / "empty.csv").touch()
    samples.frame().assign(label="yes").to_csv(folder / "one-class.csv", index=False)
    samples.frame().drop(columns="width").to_csv(folder / "narrow.csv", index=False)
    (folder / "unknown-key.yaml").write_text("race: {max_epoch: 3}")
    (folder / "out-of-range.yaml").write_text("definitions: [{params: {dropout: 1.5}}]")
    (folder / "no-definitions.yaml").write_text("definitions: []")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv: there is no such file"),
        ("empty.csv", "empty.csv: the file is empty"),
        ("binary.csv --label lable", 'no column "lable". Did you mean "label"?'),
        ("one-class.csv", 'has only one value, "yes"'),
        ("binary.csv --spec unknown-key.yaml", 'race.max_epoch: Unknown key. Did you mean "max_epochs"?'),
        ("binary.csv --spec out-of-range.yaml", "definitions[0].params.dropout: 1.5 is out of range"),
        ("binary.csv --spec no-definitions.yaml", "definitions: The list is empty"),
        ("binary.csv --time soon", '"soon" is not a length of time'),
    ],
)
def test_fit_refuses_it_and_leaves_nothing_behind(arguments, cause, folder, home):
    assert cause in refusal("fit", *arguments.split(), "--workers", 1)
    assert not (folder / "model").exists() and not any(home.glob("fits/*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--stop-at 95", "Scores are fractions, not percents"),
        ("--metric rmse", '"rmse" does not suit a binary task'),
        ("--test narrow.csv", 'narrow.csv lacks the column "width"'),
    ],
)
def test_what_only_the_data_shows_to_be_wrong_makes_no_job(options, cause, server):
    earlier = {job["id"] for job in server.client.jobs()}
    assert cause in refusal("fit", "binary.csv", *options.split(), env=server.env)
    assert {job["id"] for job in server.client.jobs()} == earlier


@pytest.mark.parametrize(
    ("out", "cause"), [("photos", "not a model's folder"), ("photos/cat.jpg", "is a file"), (".", "of its own")]
)
def test_out_never_replaces_anything_but_a_model(out, cause, folder):
    (folder / "photos").mkdir()
    (folder / "photos/cat.jpg").write_bytes(b"cat")
    (folder / "photos/manifest.json").write_bytes(b'{"files": ["cat.jpg"]}')
    earlier = contents("photos")
    assert cause in refusal("fit", "binary.csv", "--out", out)
    assert contents("photos") == earlier


def test_predict_refuses_a_missing_model_a_missing_column_and_overwriting_its_input(trained, folder):
    data = (folder / "binary.csv").read_bytes()
    assert "absent: cannot read the model" in refusal("predict", "absent", "binary.csv")
    assert 'lacks the column "width"' in refusal("predict", trained.folder, "narrow.csv")
    assert "would overwrite the data" in refusal("predict", trained.folder, "binary.csv", "--out", "./binary.csv")
    assert (folder / "binary.csv").read_bytes() == data


def test_commands_for_a_server_refuse_a_missing_token_and_an_unknown_job(server):
    assert "Set KEIRIN_TOKEN" in refusal("jobs", "--server", server.url)
    assert "job_absent" in refusal("status", "job_absent", env=server.env)
    assert '"model" is not the id of a job' in refusal("watch", "model", env=server.env)
