import torch
from torch import Tensor, nn

from keirin.nets.blocks.dropout import Dropout
from keirin.nets.blocks.patch_encoder import PatchEncoder
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params

_UNSEEN = -1e30  # not -inf, which would leave an empty row nothing to share its attention between


class PerceiverNet(nn.Module):
    def __init__(self, params: Params, shape: ByteShape) -> None:
        super().__init__()
        d = params["width"]
        self.patches = PatchEncoder(params, has_positions=True)
        self.patch_norm = nn.LayerNorm(d)
        self.latents = nn.Parameter(torch.randn(1, params["latents"], d) * 0.02)
        self.read = _Block(params)
        self.blocks = nn.Sequential(*(_Block(params) for _ in range(params["blocks"])))
        self.norm = nn.LayerNorm(d)
        self.output = nn.Linear(d, shape.d_out)

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """(n_rows, n_bytes) and (n_rows,) to (n_rows, d_out)."""
        patches, mask = self.patches(content, lengths)
        latents = self.blocks(self.read(self.latents, self.patch_norm(patches), mask))
        outputs: Tensor = self.output(self.norm(latents).mean(dim=1))
        return outputs


class _Block(nn.Module):
    """The latents attend to the patches, or without any to each other. Then each passes through a small MLP."""

    def __init__(self, params: Params) -> None:
        super().__init__()
        d, self._n_heads = params["width"], params["heads"]
        self.norm = nn.LayerNorm(d)
        self.query, self.key, self.value, self.merge = (nn.Linear(d, d) for _ in range(4))
        self.mlp = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.GELU(), nn.Linear(2 * d, d))
        self.dropout = Dropout(params["dropout"])

    def forward(self, latents: Tensor, patches: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """(n_rows or 1, n_latents, width) to (n_rows, n_latents, width)."""
        normed = self.norm(latents)
        source = normed if patches is None else patches
        queries, keys, values = map(self._by_head, (self.query(normed), self.key(source), self.value(source)))
        # Not torch's fused attention, whose gradients on a GPU are not deterministic.
        scores = (queries * queries.shape[3] ** -0.5) @ keys.transpose(2, 3)
        if mask is None:
            weights = scores.softmax(dim=3)
        else:
            seen = mask.transpose(1, 2).unsqueeze(1)
            weights = (scores + (1 - seen) * _UNSEEN).softmax(dim=3) * seen
        latents = latents + self.dropout(self.merge((weights @ values).transpose(1, 2).flatten(2)))
        updated: Tensor = latents + self.dropout(self.mlp(latents))
        return updated

    def _by_head(self, units: Tensor) -> Tensor:
        """(n_rows, n_places, width) to (n_rows, n_heads, n_places, width / n_heads)."""
        return torch.unflatten(units, 2, (self._n_heads, -1)).transpose(1, 2)
