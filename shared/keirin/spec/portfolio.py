"""The definitions that race when a job lists none."""

from typing import Any

from keirin import registry
from keirin.spec.records import Definition, Training

# Name, widths, numeric encoding, dropout, batch norm, learning rate. Likelier winners come first, since
# they train first and win ties. All learn quickly at the start: halving judges them after one epoch.
_NETS: tuple[tuple[str, list[int], str, float, bool, float], ...] = (
    ("binned-medium", [256, 256], "piecewise_linear", 0.1, False, 0.002),
    ("normed-large", [256, 256, 256], "standard", 0.0, True, 0.003),
    ("binned-small", [128, 128], "piecewise_linear", 0.1, False, 0.003),
    ("normed-wide", [512, 256], "standard", 0.1, True, 0.003),
    ("binned-normed", [256, 256, 256], "piecewise_linear", 0.1, True, 0.003),
    ("plain-large", [256, 256, 256], "standard", 0.0, False, 0.003),
    ("binned-shallow", [128], "piecewise_linear", 0.2, False, 0.005),
    ("normed-small", [128, 128], "standard", 0.1, True, 0.005),
    ("plain-small", [64, 64], "standard", 0.1, False, 0.005),
)


def portfolio(n_train_rows: int) -> tuple[Definition, ...]:
    schema = registry.families.create("mlp").schema()
    batch_size = _batch_size(n_train_rows)

    def define(name: str, widths: list[int], encoding: str, dropout: float, norm: bool, lr: float) -> Definition:
        params: dict[str, Any] = schema.load(
            {"widths": widths, "numeric_encoding": encoding, "dropout": dropout, "batch_norm": norm}
        )
        training = Training(lr=lr, batch_size=batch_size, weight_decay=0.01)
        return Definition(name=name, family="mlp", params=params, training=training)

    return tuple(define(*net) for net in _NETS)


def _batch_size(n_train_rows: int) -> int:
    """The power of two, from 32 to 1,024, that gives an epoch about 100 steps."""
    return min(max(32, 1 << (n_train_rows // 64).bit_length() >> 1), 1024)
