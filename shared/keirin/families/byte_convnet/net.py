from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from keirin.families.content import N_BYTE_VALUES
from keirin.families.content_layers import ByteConv, presence
from keirin.families.dropout import Dropout
from keirin.plugins import ByteShape


class ByteConvnetNet(nn.Module):
    def __init__(self, params: Mapping[str, Any], shape: ByteShape) -> None:
        super().__init__()
        sizes, self._max_bytes = [params["embedding"], *params["channels"]], params["max_bytes"]
        self.values = nn.Embedding(N_BYTE_VALUES, sizes[0])
        self.convs = nn.ModuleList(ByteConv(d_in, d_out, params["kernel"]) for d_in, d_out in pairwise(sizes))
        self.dropout = Dropout(params["dropout"]) if params["dropout"] else nn.Identity()
        self.output = nn.Linear(2 * sizes[-1], shape.d_out)

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """(n_rows, n_bytes) and (n_rows,) to (n_rows, d_out)."""
        content = content[:, : self._max_bytes]
        present = presence(content, lengths)
        units = self.values(content) * present
        for conv in self.convs:
            units = conv(units).relu() * present
        pooled = torch.cat([units.amax(dim=1), units.sum(dim=1) / present.sum(dim=1).clamp(min=1)], dim=1)
        outputs: Tensor = self.output(self.dropout(pooled))
        return outputs
