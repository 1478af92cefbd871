from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from keirin.families.content import N_BYTE_VALUES
from keirin.families.content_layers import ByteConv, presence
from keirin.families.dropout import Dropout
from keirin.plugins import ByteShape


class PerceiverNet(nn.Module):
    def __init__(self, params: Mapping[str, Any], shape: ByteShape) -> None:
        super().__init__()
        d, d_byte = params["width"], params["embedding"]
        self.values = nn.Embedding(N_BYTE_VALUES, d_byte)
        self.positions = nn.Parameter(torch.zeros(params["max_bytes"], d_byte))
        self.neighbours = ByteConv(d_byte, d, params["kernel"])
        self.latents = nn.Parameter(torch.randn(1, params["latents"], d))
        self.read = _Block(params)
        self.blocks = nn.Sequential(*(_Block(params) for _ in range(params["blocks"])))
        self.norm = nn.LayerNorm(d)
        self.output = nn.Linear(d, shape.d_out)

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """(n_rows, n_bytes) and (n_rows,) to (n_rows, d_out)."""
        content = content[:, : len(self.positions)]
        present = presence(content, lengths)
        embedded = (self.values(content) + self.positions[: content.shape[1]]) * present
        latents = self.read(self.latents, self.neighbours(embedded).relu(), present)
        outputs: Tensor = self.output(self.norm(self.blocks(latents)).mean(dim=1))
        return outputs


class _Block(nn.Module):
    """The latents attend to a source, or else to each other, and then each passes through a small MLP."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__()
        d, self._n_heads = params["width"], params["heads"]
        self.norm = nn.LayerNorm(d)
        self.query, self.key, self.value, self.merge = (nn.Linear(d, d) for _ in range(4))
        self.mlp = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.GELU(), nn.Linear(2 * d, d))
        self.dropout = Dropout(params["dropout"]) if params["dropout"] else nn.Identity()

    def forward(self, latents: Tensor, source: Tensor | None = None, present: Tensor | None = None) -> Tensor:
        normed = self.norm(latents)
        source = normed if source is None else source
        queries, keys, values = map(self._split, (self.query(normed), self.key(source), self.value(source)))
        scores = (queries * queries.shape[3] ** -0.5) @ keys.mT
        if present is None:
            read = scores.softmax(dim=3) @ values
        else:
            seen = present.mT.unsqueeze(1)
            read = (scores.masked_fill(~seen, -1e30).softmax(dim=3) @ values) * seen[..., :1]
        latents = latents + self.dropout(self.merge(read.transpose(1, 2).flatten(2)))
        updated: Tensor = latents + self.dropout(self.mlp(latents))
        return updated

    def _split(self, units: Tensor) -> Tensor:
        return torch.unflatten(units, 2, (self._n_heads, -1)).transpose(1, 2)
