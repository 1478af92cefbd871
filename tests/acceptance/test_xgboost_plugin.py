"""The plugin in examples/plugins, under real workers."""

import csv
import io
import json
from pathlib import Path

from tests.support import plugins, samples
from tests.support.commands import contents, keirin


def test_it_survives_a_killed_worker_with_the_same_weights_and_predicts_offline(tmp_path):
    site = plugins.install_example(tmp_path / "site")
    killing = Path(__file__).with_name("killing_metric.py")
    plugins.install(site, "killing", {"keirin.metrics": {"killing": "killing_metric:Killing"}}, [killing])
    params = {"rounds_per_epoch": 3, "learning_rate": 0.02, "max_depth": 3, "subsample": 0.7, "colsample_bytree": 0.7}
    spec = {"metric": "log_loss", "definitions": [{"name": "boosted", "family": "xgboost", "params": params}]}
    data, flag = samples.csv_file(tmp_path), tmp_path / "killed"
    env = {"PYTHONPATH": str(site), "KILLED_FLAG": str(flag)}

    def fit(name, *, workers, epochs_per_chunk):
        race = {"max_epochs": 8, "epochs_per_chunk": epochs_per_chunk}
        (tmp_path / "spec.json").write_text(json.dumps(spec | {"race": race}))
        options = ["--spec", "spec.json", "--folds", 2, "--workers", workers, "--out", name, "--json"]
        job = json.loads(keirin("fit", data, *options, cwd=tmp_path, env=env).stdout)
        return job["winner"], contents(tmp_path / name)["weights.safetensors"]

    winner, weights = fit("disturbed", workers=1, epochs_per_chunk=3)
    assert flag.exists()
    assert winner["members"] == [{"name": "boosted", "epoch": 8, "weight": 1}]
    assert fit("undisturbed", workers=2, epochs_per_chunk=8) == (winner, weights)

    rows = csv.DictReader(io.StringIO(keirin("predict", "disturbed", data, cwd=tmp_path, env=env).stdout))
    assert (samples.frame()["label"] == [row["prediction"] for row in rows]).mean() > 0.8
