"""Small made-up tables with something to learn, and the real ones where they are at hand."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"it needs outside data, which no clone has: ../shared/data/{name}")
    return path


def frame(task="binary", n_rows=600, seed=0):
    random = np.random.RandomState(seed)
    height, width = random.normal(size=(2, n_rows)).round(3)
    colour = random.choice(["red", "green", "blue"], n_rows)
    signal = height - width * (colour == "red") + 0.3 * random.normal(size=n_rows)
    label = {
        "binary": np.where(signal > 0.5, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(signal, [-0.5, 0.5])],
        "regression": (1000 + 100 * signal).round(2),
        "multilabel": [
            "|".join(np.array(["tall", "wide", "red"])[row]) for row in np.c_[height > 0, width > 0.5, colour == "red"]
        ],
    }[task]
    table = pd.DataFrame({"height": height, "width": width, "colour": colour, "label": label})
    table.loc[random.rand(n_rows) < 0.05, "width"] = np.nan
    table.loc[random.rand(n_rows) < 0.05, "colour"] = None
    return table


def csv_file(folder, task="binary", name=None, **options):
    path = folder / (name or f"{task}.csv")
    frame(task, **options).to_csv(path, index=False)
    return path


def definition(name, widths=(16,), **training):
    return {"name": name, "params": {"widths": list(widths)}, "training": {"lr": 0.01, "batch_size": 64, **training}}


def small_spec(n_definitions=3, **race):
    definitions = [definition(f"net-{i}", lr=0.02 / 4**i) for i in range(n_definitions)]
    return {"definitions": definitions, "race": {"max_epochs": 4, **race}}


def varied_definitions():
    """Every source of randomness and every kind of optimiser state, and one of each way to end."""
    noisy = {"widths": [24, 24], "dropout": 0.2, "batch_norm": True, "numeric_encoding": "piecewise_linear"}
    return [
        {**definition("noisy"), "params": noisy},
        definition("adam", optimizer="adam", schedule="constant", clip_norm=0.5),
        definition("sgd", optimizer="sgd", lr=0.1, momentum=0.9, dampening=0.1, schedule="step", step_size=2),
        definition("rmsprop", optimizer="rmsprop", lr=0.003, momentum=0.5),
        definition("short-epochs", steps_per_epoch=4, lr=0.02),
        definition("impatient", lr=0.2, patience=1),
        definition("slow", lr=1e-5),
        definition("diverges", optimizer="sgd", lr=1e30),
        definition("brief", epochs=2),
    ]


def one_of_each_family():
    trees = {"rounds_per_epoch": 5, "leaves": 6, "row_share": 0.8, "column_share": 0.7, "min_rows_per_leaf": 5}
    nets = {
        "mlp": {"widths": [16], "numeric_encoding": "tree_bins"},
        "tabm": {"widths": [16], "members": 3, "numeric_encoding": "periodic", "dropout": 0.1},
        "resnet_mlp": {"width": 12, "hidden_width": 12, "blocks": 1, "numeric_encoding": "robust"},
        "field_mlp": {"widths": [16], "embedding": 3, "dropout": 0.1},
    }
    listed = [definition(family) | {"family": family, "params": params} for family, params in nets.items()]
    return [*listed, {"name": "trees", "family": "trees", "params": trees}]


def search_spec(algorithm, **search):
    """Twelve small nets. Its space has a list, a condition and a grid of 36 points."""
    space = {
        "widths": {"each": [4, 12], "length": [1, 2]},
        "optimizer": ["adamw", "sgd"],
        "momentum": {"choice": [0.0, 0.9], "when": {"optimizer": "sgd"}},
        "lr": [0.003, 0.05] if algorithm == "grid" else {"float": [0.001, 0.1], "log": True},
        "batch_size": 128,
    }
    size = {"count": 4, "interval": 1} if algorithm == "pbt" else {"count": 12, "batch": 4}
    return {"search": {"algorithm": algorithm, "space": space, **size, **search}, "race": {"max_epochs": 4}}


def timeless(record):
    """A definition or a curve's point, less what follows the clock."""
    kept = {key: value for key, value in record.items() if key != "seconds" and not key.endswith("_per_second")}
    return kept | ({"curve": list(map(timeless, record["curve"]))} if "curve" in record else {})


def undated(files):
    """A model's files, less when and from which file it was made."""
    return {
        name: re.sub(rb'(?s)\n  "made": .*?\n  },', b"", text) if name == "manifest.json" else text
        for name, text in files.items()
    }


def trees_spec(max_epochs=5, **params):
    return {"definitions": [{"family": "trees", "params": {"leaves": 8, **params}}], "race": {"max_epochs": max_epochs}}
