"""Writes the files that all contenders in a race read, with the same three parts for each."""

import gzip
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.model_selection import train_test_split

from benchmarks.folders import FASHION, GARMENTS
from benchmarks.speed.environments import ROOT
from benchmarks.speed.peers.race import SIDE

_MOST_HELD_BACK = 5000  # images in the validation part, and again in the test part


class Written(NamedTuple):
    arguments: list[object]  # with which `keirin fit` reads it
    n_train: int
    d_in: int  # a table's inputs once encoded, or an image's channels
    n_classes: int


def write_adult(folder: Path) -> Written:
    """Split 64/16/20. Numbered rows and `--order-by` make Keirin validate on the last fifth, as the peers do."""
    rows = pd.read_csv(ROOT / "examples" / "adult.csv.gz")
    known, test = train_test_split(rows, test_size=0.2, random_state=0, stratify=rows["income"])
    train, validation = train_test_split(known, test_size=0.2, random_state=0, stratify=known["income"])
    ordered = pd.concat([train, validation, test], ignore_index=True)
    ordered[: len(known)].to_csv(folder / "train.csv", index_label="row")
    ordered[len(known) :].to_csv(folder / "test.csv", index_label="row")
    arguments = [folder / "train.csv", "--test", folder / "test.csv", "--label", "income", "--folds", 1]
    d_in = pd.get_dummies(rows.drop(columns="income")).shape[1]
    return Written([*arguments, "--order-by", "row", "--drop", "row"], len(train), d_in, rows["income"].nunique())


def write_fashion_mnist(folder: Path, n_train: int) -> Written:
    """A zip of PNG files. The other two parts are each a fifth as large, and come from the official test images."""
    n_held = min(n_train // 5, _MOST_HELD_BACK)
    train, held = _garments("train"), _garments("t10k")
    parts = {"train": train[:n_train], "validation": held[:n_held], "test": held[n_held : 2 * n_held]}
    with zipfile.ZipFile(folder / "images.zip", "w") as archive:
        for part, samples in parts.items():
            for number, (image, label) in enumerate(samples):
                Image.fromarray(image).save(png := io.BytesIO(), "PNG")
                archive.writestr(f"{part}/{GARMENTS[label]}/{number:05}.png", png.getvalue())
    return Written([folder / "images.zip"], len(parts["train"]), 1, len(GARMENTS))


def _garments(prefix: str) -> list[tuple[np.ndarray, int]]:
    images, labels = (
        np.frombuffer(gzip.decompress((FASHION / f"{prefix}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return list(zip(images.reshape(-1, SIDE, SIDE), labels.tolist(), strict=True))
