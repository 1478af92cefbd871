"""The portfolio for a table. docs/models.md gives the reasons."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from keirin.data.split_sizes import SplitSizes
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.entry import entry


class _Net(NamedTuple):
    name: str
    family: str
    lr: float
    weight_decay: float
    params: dict[str, Any]
    most_rows: float = math.inf  # in an epoch, over all folds. Past these it costs more than it tends to add


# Likelier winners come first, since they train first and win ties. Small, regularised models suit noisy tables,
# and large ones clean signals.
_TREES: dict[str, dict[str, Any]] = {
    "trees": {"leaves": 24, "learning_rate": 0.05, "column_share": 0.5, "min_rows_per_leaf": 5, "max_bins": 1023},
    "trees-shallow": {"leaves": 6, "learning_rate": 0.08, "column_share": 0.5, "min_rows_per_leaf": 10, "l2": 5},
    "trees-deep": {"leaves": 64, "learning_rate": 0.05, "column_share": 0.8, "min_rows_per_leaf": 20},
    "trees-random": {
        "leaves": 64,
        "learning_rate": 0.06,
        "column_share": 0.8,
        "min_rows_per_leaf": 3,
        "extra_trees": True,
    },
}
_NORMED = {"batch_norm": True, "dropout": 0.1}
_NETS = (
    _Net(
        "binned", "mlp", 0.005, 0.3, _NORMED | {"widths": [128, 128], "numeric_encoding": "tree_bins", "dropout": 0.2}
    ),
    _Net("wide", "mlp", 0.005, 0.1, _NORMED | {"widths": [256, 256], "dropout": 0.0}),
    _Net(
        "deep",
        "mlp",
        0.02,
        0.1,
        _NORMED | {"widths": [128] * 3, "numeric_encoding": "piecewise_linear", "dropout": 0.05},
    ),
    _Net("tabm", "tabm", 0.006, 0.1, {"widths": [64, 64], "numeric_encoding": "periodic", "dropout": 0.1}, 40_000),
    _Net(
        "resnet",
        "resnet_mlp",
        0.005,
        0.1,
        {"width": 96, "hidden_width": 128, "numeric_encoding": "robust", "dropout": 0.1},
        25_000,
    ),
    _Net("fields", "field_mlp", 0.003, 0.3, {"widths": [64, 64], "embedding": 6, "dropout": 0.3}, 40_000),
)
_FEW_ROWS = 50_000  # in an epoch: up to here, all trees train to their end
_MANY_CLASSES = 6  # a round grows a tree for each


def portfolio(parts: SplitSizes, *, n_classes: int, ensemble: bool) -> tuple[DefinitionSpec, ...]:
    """An ensemble gains from every kind of model, so each then has a heat to itself."""
    n_rows = parts.train * parts.folds
    trees_apart = n_rows <= (4 * _FEW_ROWS if ensemble else _FEW_ROWS)
    trees = [replace(one, heat=one.name if trees_apart else "trees") for one in _trees(parts, n_classes)]
    nets = [replace(one, heat=one.name if ensemble else "nets") for one in _nets(parts)]
    return (*trees, *nets)


def _trees(parts: SplitSizes, n_classes: int) -> Iterator[DefinitionSpec]:
    for name, params in _TREES.items():
        if name == "trees-random" and parts.train * parts.folds > _FEW_ROWS:
            continue
        pace: dict[str, float] = {"rounds_per_epoch": 25 if parts.train > 2000 else 10}
        if n_classes >= _MANY_CLASSES:
            pace = {"rounds_per_epoch": max(50 // n_classes, 1), "learning_rate": 0.2}
        yield entry(name, "trees", {"row_share": 0.9, "l2": 2, **params, **pace}, patience=3)
        if n_classes >= _MANY_CLASSES and n_classes * parts.train * parts.folds > 4 * _FEW_ROWS:
            return


def _nets(parts: SplitSizes) -> Iterator[DefinitionSpec]:
    for net in _NETS:
        if parts.train * parts.folds <= net.most_rows:
            training: dict[str, Any] = {"lr": net.lr, "weight_decay": net.weight_decay, "patience": 8}
            yield entry(net.name, net.family, net.params, batch_size=_batch_size(parts.train), **training)


def _batch_size(n_train_rows: int) -> int:
    """The power of two that gives an epoch 32 to 64 steps, within 32 and 256; on long tables up to 1,024."""
    for_few_steps = min(max(32, 1 << (n_train_rows // 64).bit_length()), 256)
    return max(for_few_steps, min(1 << (n_train_rows // 512).bit_length(), 1024))
