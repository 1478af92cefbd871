"""What all backbones share."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from torch import Tensor, nn

from keirin.backbones import architectures


class Backbone(nn.Module):
    """It gives float32 (n_rows, d_features). Its `state_dict` bears the hub's names, which outlast the library's."""

    d_features: int

    def __init__(self, net: Any, description: Mapping[str, Any]) -> None:
        super().__init__()
        self.net, self.description = net.eval(), copy.deepcopy(dict(description))
        self.register_state_dict_post_hook(_to_hub_names)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_from_hub_names)  # type: ignore[no-untyped-call]

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps the statistics of pretraining, which small batches would spoil."""
        self.training = mode
        return self


def _to_hub_names(backbone: Backbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    renamed = architectures.with_hub_names(backbone.net, _take(state, f"{prefix}net."))
    state.update({f"{prefix}net.{name}": tensor for name, tensor in renamed.items()})


def _from_hub_names(backbone: Backbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if stored := _take(state, f"{prefix}net."):
        net, missing = architectures.loaded(backbone.description, stored)
        state.update({f"{prefix}net.{name}": value for name, value in net.state_dict().items() if name not in missing})


def _take(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): state.pop(name) for name in list(state) if name.startswith(prefix)}
