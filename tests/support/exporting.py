"""Exports a model, and feeds its graph with the manual's own code, which knows nothing of Keirin."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import keirin
from keirin.model.export.runtime import open_in_onnx_runtime
from keirin.model.members import Opener
from keirin_cli.main import main
from tests.support.manual import blocks
from tests.support.samples import ROOT, frame

pytest.importorskip("onnxruntime", reason="it needs the onnx extra")
onnx = pytest.importorskip("onnx")

MANUAL = runpy.run_path(ROOT / "examples/predict_onnx.py")
exec(blocks("docs/guide/export.md", "python")[0], MANUAL)


def mixed(n_rows, seed):
    """Every kind of column, with gaps, and with categories in several spellings."""
    random, table = np.random.RandomState(seed), frame("multiclass", n_rows, seed)
    seconds = random.randint(1_500_000_000, 1_700_000_000, n_rows)
    words = ["call", "Now", "FREE", "café", "it’s", "lunch", "at", "12:30", "win_big"]
    extra = {
        "prediction": 1e9 + random.rand(n_rows),
        "shop": [f"Shop  {i}" for i in random.randint(80, size=n_rows)],
        "code": random.choice(["03", "3.0", "1,200", "2.50", "Straße.", "x"], n_rows),
        "member": random.rand(n_rows) < 0.5,
        "when": pd.Series(seconds.astype("M8[s]").astype(str)).where(random.rand(n_rows) > 0.1),
        "note": [" ".join([*random.choice(words, random.randint(4, 9)), label]) for label in table["label"]],
    }
    return pd.concat([pd.DataFrame(extra), table], axis=1)


def odd_rows():
    rows = mixed(30, seed=1)
    rows.loc[0, ["height", "width", "colour", "note"]] = [1e300, -np.inf, "purple", None]
    rows.loc[1, ["height", "colour", "when", "note"]] = [np.nan, " RED ", "1931-02-28T23:59:59", "N/A"]
    rows.loc[2, "note"] = " Cafe\u0301\r\nat\u00a0１２ " * 30
    return rows


def columns(rows):
    return rows.astype(object).where(rows.notna(), None).to_dict("list")


def export(model, file, *options, code=0):
    result = CliRunner().invoke(main, ["export", str(model), "--onnx", str(file), *options], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def zipped(bundle, folder):
    (folder / "model.zip").write_bytes(bundle.zip())
    return folder / "model.zip"


def assert_agrees(bundle, folder, *batches):
    """Each batch is a DataFrame or a list of paths. Returns the description."""
    file, model = folder / "model.onnx", keirin.Model(bundle)
    assert export(zipped(bundle, folder), file).stderr == ""
    onnx.checker.check_model(file, full_check=True)
    for data in batches:
        found = MANUAL["predict"](file, data if isinstance(data, list) else columns(data))
        if bundle.manifest.classes:
            np.testing.assert_allclose(found["probabilities"], model.predict_proba(data), rtol=0, atol=1e-5)
            assert model.classes_[found["prediction"]].tolist() == model.predict(data).tolist()
        else:
            within = 1e-5 * bundle.encoders()[0].label_scale
            np.testing.assert_allclose(found.pop("prediction"), model.predict(data), rtol=0, atol=within)
            assert not found
    return json.loads((folder / "model.onnx.json").read_text())


def assert_runtime_agrees(bundle, inputs):
    encoders, (member,) = bundle.encoders(), bundle.manifest.members
    target = bundle.manifest.target
    exported = open_in_onnx_runtime(member, bundle.files[member.weights], encoders, target)
    runs = zip(exported, Opener(bundle.files, encoders, target).open(member), strict=True)
    for (in_onnx, in_torch), of_fold in zip(runs, inputs, strict=True):
        np.testing.assert_allclose(np.log(in_onnx(of_fold)), np.log(in_torch(of_fold)), rtol=0, atol=1e-4, strict=True)
