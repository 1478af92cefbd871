"""The portfolio for raw bytes: those of files, or of a table's text. docs/guide/models.md gives the reasons."""

from typing import Any

from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry

_PASSES = 7
PER_BYTE = 60_000  # the multiplications of a convnet that take as long
_NETS: dict[str, tuple[str, dict[str, Any]]] = {
    "byte-convnet": ("byte_convnet", {"blocks": 0, "max_bytes": 1024}),
    "perceiver": ("perceiver", {"max_bytes": 1024}),
    "byte-convnet-long": ("byte_convnet", {"blocks": 0, "max_bytes": 4096, "patch": 8, "width": 32}),
}


def portfolio(effort: Effort) -> list[DefinitionSpec]:
    batch_size, mean_bytes, listed = effort.batch_size(32), effort.parts.mean_bytes, []
    for name, (family, params) in _NETS.items():
        if params["max_bytes"] <= max(2 * mean_bytes, 1024):
            affordable = effort.most_multiplications / (PER_BYTE * max(min(mean_bytes, params["max_bytes"]), 100))
            pace = effort.pace(min(_PASSES * effort.epoch_rows(batch_size), affordable), batch_size)
            listed.append(entry(name, family, params, heat=name, **pace))
    return listed
