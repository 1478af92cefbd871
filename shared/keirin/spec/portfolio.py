"""The definitions that race when a job lists none."""

from typing import NamedTuple

from keirin import registry
from keirin.spec.records import Definition, Training


class _Net(NamedTuple):
    name: str
    widths: list[int]
    numeric_encoding: str
    dropout: float
    batch_norm: bool
    lr: float
    weight_decay: float


# Binned, regularised nets suit noisy tables; larger ones on plain inputs suit clean signals. Likelier winners
# come first, since they train first and win ties. All learn fast early on: halving judges after one epoch.
_NETS = (
    _Net("binned-normed", [128, 128], "piecewise_linear", 0.2, True, 0.003, 0.3),
    _Net("normed-wide", [256, 256], "standard", 0.0, True, 0.005, 0.1),
    _Net("binned-shallow", [128], "piecewise_linear", 0.2, False, 0.003, 0.1),
    _Net("normed-deep", [256, 256, 256], "standard", 0.0, True, 0.003, 0.1),
    _Net("binned-medium", [128, 128], "piecewise_linear", 0.2, False, 0.003, 0.1),
    _Net("binned-wide", [256, 256], "piecewise_linear", 0.1, True, 0.003, 0.3),
    _Net("normed-medium", [128, 128], "standard", 0.1, True, 0.005, 0.1),
    _Net("plain-deep", [128, 128, 128], "standard", 0.0, False, 0.005, 0.05),
    _Net("binned-small", [64, 64], "piecewise_linear", 0.1, False, 0.003, 0.3),
)
_PATIENCE = 10


def portfolio(n_train_rows: int) -> tuple[Definition, ...]:
    schema = registry.families.create("mlp").schema()
    batch_size = _batch_size(n_train_rows)
    return tuple(
        Definition(
            name=net.name,
            family="mlp",
            params=schema.load({key: value for key, value in net._asdict().items() if key in schema.fields}),
            training=Training(lr=net.lr, batch_size=batch_size, weight_decay=net.weight_decay, patience=_PATIENCE),
        )
        for net in _NETS
    )


def _batch_size(n_train_rows: int) -> int:
    """The power of two, from 32 to 1,024, that gives an epoch 64 to 128 steps."""
    return min(max(32, 1 << (n_train_rows // 128).bit_length()), 1024)
