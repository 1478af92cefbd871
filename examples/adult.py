"""The Adult table as numbers, for the scripts beside it. A worker loads a module once, for all its definitions."""

import csv
import gzip
from pathlib import Path

import numpy as np


def load():
    with gzip.open(Path(__file__).with_name("adult.csv.gz"), "rt") as file:
        _, *rows = csv.reader(file)
    *columns, labels = (np.array(column) for column in zip(*rows, strict=True))
    parts = []
    for column in columns:
        if column[0].isdigit():
            numbers = np.log1p(column.astype(float))
            parts.append(((numbers - numbers.mean()) / numbers.std())[:, None])
        else:
            parts.append(column[:, None] == np.unique(column))
    x, y = np.hstack(parts).astype(np.float32), (labels == ">50K").astype(np.int64)
    n_train = len(y) * 4 // 5
    return x[:n_train], y[:n_train], x[n_train:], y[n_train:]


X_TRAIN, Y_TRAIN, X_VALID, Y_VALID = load()
