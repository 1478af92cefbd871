"""A score says how sure it is, a model says where it is from, and rows unlike its training rows get a warning."""

import hashlib
import io
import warnings
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import keirin
from keirin import registry
from keirin.data.reading import read_table, write_frame
from keirin.errors import InputWarning
from keirin.store.tables import JobRow
from keirin_cli import summary
from tests.support import samples
from tests.support.commands import invoke


def warned(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", InputWarning)
        action()
    return [str(one.message) for one in caught]


def noise(n_rows, n_positives):
    frame = pd.DataFrame(np.random.RandomState(0).normal(size=(n_rows, 4)).round(3), columns=[*"abcd"])
    return frame.assign(label=1 * (np.arange(n_rows) < n_positives))


def test_oversampled_noise_scores_as_noise_and_is_cautioned(api):
    frame = noise(1000, 150)
    job = api.race(samples.trees_spec(min_rows_per_leaf=2), pd.concat([frame, *[frame[:150]] * 5]))
    low, high = job["winner"]["intervals"]["auc"]
    assert 0.25 < low < 0.5 < high < 0.75 and job["winner"]["beats_baseline"] is False
    assert "Caution: The model is not clearly better than the baseline" in "\n".join(summary.result(job))


def test_a_score_from_one_positive_row_has_a_wide_interval(api):
    low, high = api.race(samples.trees_spec(), noise(1000, 5))["winner"]["intervals"]["auc"]
    assert high - low > 0.5


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_summary_of_a_good_model_has_its_interval_and_no_caution(api, task):
    job = api.race(samples.trees_spec(), samples.frame(task))
    text, (low, high) = "\n".join(summary.result(job)), job["winner"]["intervals"][job["metric"]]
    assert low < job["winner"]["test"][job["metric"]] < high and f"95% interval {low:.4f} to {high:.4f}" in text
    assert "Caution" not in text and ('For "yes": precision 0.' in text) == (task == "binary")


@pytest.mark.parametrize("spellings", [(0, 1), (False, True), ("no", "yes"), ("N", "Y")])
def test_yes_and_no_match_however_another_program_has_typed_them(api, spellings):
    frame = samples.frame()
    is_yes = frame.label == "yes"
    job = api.race(samples.trees_spec() | {"positive": "true"}, frame.assign(label=np.array(spellings)[1 * is_yes]))
    model = api.model(job)
    scores = [model.evaluate(frame.assign(label=other)) for other in (is_yes, 1 * is_yes, 1.0 * is_yes, frame.label)]
    assert scores[0]["accuracy"] > 0.85 and all(one == scores[0] for one in scores)
    assert model.manifest["positive"] == str(spellings[1])
    with pytest.raises(keirin.InputError, match=r'no label is a class of the training file\. It has "stays"'):
        model.evaluate(frame.assign(label="stays"))


def customers(n_rows, seed):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "calls": random.poisson(3, n_rows),
            "fee": random.uniform(20, 120, n_rows).round(2),
            "refund": (random.lognormal(3, 1, n_rows) * (random.rand(n_rows) < 0.1)).round(),
            "cover": random.choice(["None", "Brick", "Stone"], n_rows, p=[0.6, 0.3, 0.1]),
            "member": random.rand(n_rows) < 0.2,
            "joined": pd.Timestamp("2020") + pd.to_timedelta(random.randint(900, size=n_rows), "D"),
        }
    )
    return frame.assign(label=frame.fee + 3 * frame.calls + 9 * (frame.cover == "None") + random.normal(size=n_rows))


def test_each_column_that_has_drifted_is_named_with_how_the_most_important_first(api, tmp_path):
    model, new = api.model(api.race(samples.trees_spec(), customers(1500, 0))), customers(3000, 1)
    assert not warned(lambda: [model.predict(customers(n, seed)) for n in (1, 5, 30, 300) for seed in range(2, 12)])
    assert not warned(lambda: model.predict(new.assign(joined=new.joined + pd.Timedelta(days=2000))))
    new.to_csv(tmp_path / "new.csv", index=False)
    for changed, expected in [
        (new.assign(calls=new.calls * 30, fee=new.fee * 100), ['"fee" has changed scale', '"calls" has changed scale']),
        (new.assign(fee=new.fee * 100), ["about 100 times larger"]),
        (new.assign(fee=new.fee / 1000), ["about 990 times smaller"]),
        (new.assign(calls=None, fee=None, joined=None), ['"fee" is blank in 100%', '"calls" is', '"joined" is']),
        (new.assign(fee=new.fee + 50), ['"fee" has shifted: most of its numbers lie from 7']),
        (new.assign(refund=new.refund * 100), ['"refund" holds numbers such as']),
        (new.assign(cover="Stone"), ['"stone" is 100% of the rows']),
        (new.assign(member=True), ["100% say yes"]),
        (pd.read_csv(tmp_path / "new.csv"), ["keep_default_na=False"]),
        (new[:1].assign(fee=6400), ['"fee" holds 6,400, which is far outside the training range of 20']),
    ]:
        found = warned(lambda changed=changed: model.predict(changed))
        assert len(found) == len(expected) and all(map(str.__contains__, found, expected)), found


def test_a_column_of_lists_is_read_as_in_parquet(api, tmp_path):
    frame = samples.frame().assign(tags=[[["a"], np.array(["b", "é"]), None][i % 3] for i in range(600)])
    frame.to_parquet(tmp_path / "rows.parquet")
    assert "holds lists" in warned(lambda: write_frame(frame, tmp_path / "frame"))[0]
    assert read_table(tmp_path / "frame").text("tags") == read_table(tmp_path / "rows.parquet").text("tags")
    model = api.model(api.race(samples.trees_spec()))
    for rows in (frame, frame.to_dict("records")):
        assert (model.predict_proba(rows) == model.predict_proba(samples.frame())).all()


def test_a_metric_whose_plugin_is_gone_is_missed_aloud(api, monkeypatch):
    job = api.race(samples.trees_spec() | {"metric": "mcc"})
    points = registry._installed()["keirin.metrics"]
    monkeypatch.setitem(registry._installed(), "keirin.metrics", [one for one in points if one.name != "mcc"])
    rows = samples.frame().dropna().to_dict("records")
    (offline,) = warned(lambda: api.model(job).evaluate(rows))
    assert api.http.post(f"/v1/models/{job['model']}/evaluate", json={"rows": rows}).json["warnings"] == [offline]
    assert '"mcc", which chose this model, is left out' in offline


@pytest.mark.parametrize(("n_chunks", "is_starved"), [(2, True), (18, False)])
def test_a_race_that_ran_out_of_time_early_says_that_it_was_starved(api, n_chunks, is_starved):
    spec = samples.small_spec(6, policy="none", max_epochs=4, epochs_per_chunk=1)
    location = api.submit(spec | {"time": 1000})
    api.run(until=lambda: api.get(location)["epochs_trained"] >= n_chunks)
    with api.store.write() as tx:
        tx.get(JobRow, location.rpartition("/")[2]).seconds += 1000
    api.messages.insert(0, ("schedule_job", location.rpartition("/")[2]))
    api.run()
    starved = [one for one in api.warnings(api.get(location)) if "starved" in one]
    assert bool(starved) == is_starved and all("4 of 6 definitions never trained" in one for one in starved)


def test_a_model_says_when_by_what_and_from_what_it_was_made(api, tmp_path):
    frame, before = samples.frame(), datetime.now(UTC).replace(microsecond=0)
    derived = api.http.post(
        "/v1/datasets", data={"from": api.dataset(frame)["id"]}, headers={"Prefer": "respond-async"}
    )
    job = api.race_on(derived.json, **samples.trees_spec())
    made, digest = api.model(job).manifest["made"], hashlib.sha256(frame.to_csv(index=False).encode()).hexdigest()
    assert before <= datetime.fromisoformat(made["at"]) <= datetime.now(UTC) and made["version"] == keirin.__version__
    assert made["data"] == {"name": "file.csv", "sha256": digest, "rows": 600}
    assert api.get(f"/v1/models/{job['model']}")["made"] == made
    api.model(job).save(tmp_path / "model")
    assert f"from file.csv (600 rows, SHA-256 {digest})" in invoke("inspect", tmp_path / "model").stdout


@pytest.mark.parametrize(("task", "folds"), [("binary", 5), ("multiclass", 1), ("regression", 5)])
def test_validation_csv_has_the_predictions_that_the_validation_score_is_of(api, task, folds):
    frame = samples.frame(task)
    frame.loc[:9, "label"] = None
    job = api.race(samples.trees_spec(), frame, folds=folds)
    with api.http.get(f"/v1/models/{job['model']}/validation.csv") as answer:
        rows = pd.read_csv(io.BytesIO(answer.data))
    assert (
        rows.row.is_monotonic_increasing
        and len(rows) == api.get(f"/v1/datasets/{job['dataset']}")["parts"]["validation"]
    )
    assert list(rows.label) == list(frame.label[rows.row - 1])
    name, value = (
        ("mae", abs(rows.label - rows.prediction))
        if task == "regression"
        else ("accuracy", rows.label == rows.prediction)
    )
    assert value.mean() == pytest.approx(job["winner"]["validation"][name])
