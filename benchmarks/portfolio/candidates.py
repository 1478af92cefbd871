"""The recipes that a portfolio is chosen from. They are meant to differ, more than to be good on average."""

from typing import Any

from keirin.portfolios.recipes import Recipe


def _trees(rate: float, leaves: int, least: int, columns: float, **params: Any) -> Recipe:
    shape = {"learning_rate": rate, "leaves": leaves, "min_rows_per_leaf": least, "column_share": columns}
    usual = {"row_share": 0.9, "l2": 2, "target_encoding_from": 32}
    return Recipe(family="trees", params=usual | shape | params, training={"patience": 3})


def _catboost(rate: float, depth: int, **params: Any) -> Recipe:
    return Recipe(family="catboost", params={"learning_rate": rate, "depth": depth} | params, training={"patience": 3})


def _net(family: str, lr: float, weight_decay: float, passes: int = 1, **params: Any) -> Recipe:
    training = {"lr": lr, "weight_decay": weight_decay} | ({} if family == "realmlp" else {"patience": 8})
    return Recipe(family=family, params=params, training=training, passes=passes)


def _mlp(lr: float, weight_decay: float, widths: list[int], encoding: str, dropout: float, passes: int = 1) -> Recipe:
    return _net(
        "mlp", lr, weight_decay, passes, widths=widths, numeric_encoding=encoding, dropout=dropout, batch_norm=True
    )


_RANDOM = {"extra_trees": True}

CANDIDATES = {
    "trees": _trees(0.06, 24, 5, 0.5),
    "trees-shallow": _trees(0.08, 6, 10, 0.5, l2=5, target_encoding_from=8),
    "trees-random": _trees(0.08, 48, 3, 0.8, **_RANDOM),
    "trees-random-shallow": _trees(0.1, 6, 8, 0.6, **_RANDOM, row_share=0.8),
    "trees-deep": _trees(0.06, 64, 20, 0.8),
    "trees-arithmetic": _trees(0.06, 20, 10, 0.4, arithmetic_features=16, category_pairs=4),
    "trees-linear": _trees(0.1, 8, 20, 0.7, linear_leaves=True, l2=10, **_RANDOM),
    "trees-tweedie": _trees(0.06, 12, 8, 0.5, tweedie_power=1.5),
    "linear": Recipe(family="linear"),
    "linear-binned": Recipe(family="linear", params={"numeric_encoding": "piecewise_linear"}),
    "process": Recipe(family="gaussian_process"),
    "process-binned": Recipe(family="gaussian_process", params={"numeric_encoding": "piecewise_linear"}),
    "neighbours": Recipe(family="neighbours"),
    "catboost": _catboost(0.1, 6),
    "catboost-shallow": _catboost(0.12, 4, column_share=0.6, l2=6),
    "realmlp-small": _net("realmlp", 0.1, 0.02, widths=[64, 64]),
    "mlp-binned": _mlp(0.005, 0.3, [128, 128], "tree_bins", 0.2),
    "mlp": _mlp(0.008, 0.1, [128, 128], "robust", 0.05),
    "trees-stumps": _trees(0.15, 3, 10, 0.6, row_share=0.7, l2=5, max_bins=63, target_encoding_from=8),
    "trees-narrow": _trees(0.05, 16, 15, 0.25, row_share=0.7, l2=10, max_bins=63),
    "trees-fine": _trees(0.05, 12, 3, 0.7, split_column_share=0.5, max_bins=1023, l2=0.5),
    "trees-random-arithmetic": _trees(0.07, 16, 5, 0.5, **_RANDOM, arithmetic_features=32, category_pairs=8),
    "trees-pairs": _trees(0.06, 10, 10, 0.4, category_pairs=16, target_encoding_from=4),
    "trees-tweedie-linear": _trees(0.08, 6, 15, 0.6, tweedie_power=1.5, linear_leaves=True, l2=10, **_RANDOM),
    "trees-linear-deep": _trees(0.06, 32, 20, 0.7, linear_leaves=True, l2=3),
    "process-standard": Recipe(family="gaussian_process", params={"numeric_encoding": "standard", "shrinkage": 1.0}),
    "process-long": Recipe(
        family="gaussian_process", params={"steps": 60, "batch_rows": 256, "shrinkage": 2.0, "cell_rows": 1536}
    ),
    "neighbours-binned": Recipe(family="neighbours", params={"numeric_encoding": "piecewise_linear", "steps": 60}),
    "realmlp": _net("realmlp", 0.07, 0.02, widths=[128, 128, 128]),
    "realmlp-sharp": _net("realmlp", 0.1, 0.01, 2, widths=[96, 96], frequency_scale=2.0, dropout=0.05),
    "realmlp-calm": _net("realmlp", 0.04, 0.05, widths=[128, 128], dropout=0.4, activation="selu"),
    "tabm": _net("tabm", 0.006, 0.1, widths=[64, 64], numeric_encoding="periodic", dropout=0.1),
    "mlp-deep": _mlp(0.02, 0.1, [128] * 3, "piecewise_linear", 0.05),
    "mlp-small": _net("mlp", 0.005, 0.2, widths=[64], numeric_encoding="robust", dropout=0.2, activation="silu"),
    "fields": _net("field_mlp", 0.003, 0.3, widths=[64, 64], embedding=6, dropout=0.3),
    "catboost-arithmetic": _catboost(0.07, 6, column_share=0.4, arithmetic_features=24, category_pairs=8),
    "catboost-tweedie": _catboost(0.08, 5, tweedie_power=1.5),
    "catboost-deep": _catboost(0.06, 8, column_share=0.5, max_bins=127),
    "trees-slow": _trees(0.025, 48, 8, 0.4, arithmetic_features=8, row_share=0.8),
    "trees-random-slow": _trees(0.03, 128, 2, 0.9, **_RANDOM, split_column_share=0.5, l2=1),
    "realmlp-long": _net("realmlp", 0.07, 0.02, 4, widths=[160, 160, 160], dropout=0.1, frequency_scale=0.5),
    "mlp-long": _mlp(0.005, 0.1, [256, 256], "robust", 0.1, 3),
    "resnet": _net("resnet_mlp", 0.005, 0.1, width=96, hidden_width=128, numeric_encoding="robust", dropout=0.1),
}
