"""Reads a race's data into tensors, without pandas or scikit-learn, whose imports alone take over a second."""

import csv
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.peers.race import Race


class Part(NamedTuple):
    inputs: Tensor  # (n_rows, d_in), or channels-last (n_rows, 1, height, width)
    labels: Tensor


class Data(NamedTuple):
    train: Part
    validation: Part
    test: Part
    n_classes: int


def read(race: Race) -> Data:
    return _read_table(Path(race.data)) if race.kind == "table" else _read_images(Path(race.data, "images.zip"))


def _read_table(folder: Path) -> Data:
    """The first column numbers the rows, the last is the label, and the last fifth of train.csv validates."""
    known, test = (list(csv.reader((folder / name).read_text().splitlines()))[1:] for name in ("train.csv", "test.csv"))
    n_train = len(known) - round(len(known) / 5)
    _, *columns, names = zip(*known, *test, strict=True)
    inputs = np.hstack([_encoded(cells, n_train) for cells in columns])
    classes = {name: code for code, name in enumerate(sorted(set(names)))}
    labels = np.array([classes[name] for name in names])
    # Split as arrays: a tensor's slice would take all of its storage along when Ray pickles it.
    parts = (map(torch.tensor, np.split(array, [n_train, len(known)])) for array in (inputs, labels))
    return Data(*map(Part, *parts), len(classes))


def _encoded(cells: tuple[str, ...], n_train: int) -> np.ndarray:
    """Numbers are standardised, and anything else is one-hot."""
    try:
        numbers = np.array(cells, np.float32)
    except ValueError:
        codes = {cell: code for code, cell in enumerate(sorted(set(cells)))}
        return np.eye(len(codes), dtype=np.float32)[[codes[cell] for cell in cells]]
    return ((numbers - numbers[:n_train].mean()) / numbers[:n_train].std())[:, None]


def _read_images(path: Path) -> Data:
    """The members are named PART/CLASS/NUMBER.png."""
    from PIL import Image

    found: dict[str, list[tuple[np.ndarray, str]]] = {"train": [], "validation": [], "test": []}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            part, name, _ = member.split("/")
            found[part].append((np.asarray(Image.open(io.BytesIO(archive.read(member)), formats=["PNG"])), name))
    classes = sorted({name for _, name in found["train"]})
    pixels = [torch.from_numpy(np.stack([image for image, _ in part])).float() for part in found.values()]
    labels = [torch.tensor([classes.index(name) for _, name in part]) for part in found.values()]
    std, mean = torch.std_mean(pixels[0])
    images = [((part - mean) / std)[..., None].permute(0, 3, 1, 2) for part in pixels]
    return Data(*map(Part, images, labels), len(classes))
