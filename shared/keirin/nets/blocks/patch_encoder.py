"""Bytes to patches. Padding is kept at zero, so that it looks just like the void past a batch's last byte."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keirin.nets.blocks.patch_layout import N_BYTE_VALUES
from keirin.plugins.definition import Params

_HASH_FACTOR, _HASH_MODULUS = 1_000_003, 2**31 - 1
_NGRAM_GAIN = 16.0  # Adam's steps are all alike in size, and an n-gram is seen in few of them


class PatchEncoder(nn.Module):
    def __init__(self, params: Params, *, has_positions: bool) -> None:
        super().__init__()
        d = params["embedding"]
        self._max_bytes, self._longest_ngram, self._patch = params["max_bytes"], params["ngrams"], params["patch"]
        self.values = nn.Embedding(N_BYTE_VALUES, d)
        # From zero, so that an n-gram or a position that training never saw adds nothing.
        self.ngrams = nn.Parameter(torch.zeros(params["buckets"], d)) if params["ngrams"] > 1 else None
        self.positions = nn.Parameter(torch.zeros(params["max_bytes"], d)) if has_positions else None
        self.conv = RowConv(d, params["width"], params["kernel"])

    def forward(self, content: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Patches (n_rows, n_patches, width), never negative, and a mask (n_rows, n_patches, 1), 0 at the padding."""
        content = content[:, : self._max_bytes]
        places = torch.arange(content.shape[1], device=content.device)
        mask = (places < lengths[:, None]).unsqueeze(2)
        mixed = self.conv(self._embed(content) * mask)
        mask = mask.to(mixed.dtype)
        pooled = functional.max_pool2d(_as_image(mixed * mask), (1, self._patch), ceil_mode=True)
        return _as_rows(pooled).relu(), mask[:, :: self._patch]

    def _embed(self, content: Tensor) -> Tensor:
        units: Tensor = self.values(content)
        if self.positions is not None:
            units = units + self.positions[: content.shape[1]]
        if self.ngrams is not None:
            hashes = codes = content + 1
            for _ in range(1, self._longest_ngram):  # an n-gram only looks back, so it never holds padding
                hashes = (functional.pad(hashes, (1, 0))[:, :-1] * _HASH_FACTOR + codes) % _HASH_MODULUS
                units = units.add(functional.embedding(hashes % len(self.ngrams), self.ngrams), alpha=_NGRAM_GAIN)
        return units


class RowConv(nn.Module):
    """A convolution along each row. An even kernel sees one more place ahead than behind."""

    def __init__(self, d_in: int, d_out: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(d_in, d_out, (1, kernel), padding=(0, kernel // 2))
        self._is_even = kernel % 2 == 0

    def forward(self, units: Tensor) -> Tensor:
        """(n_rows, n_places, d_in) to (n_rows, n_places, d_out)."""
        mixed = _as_rows(self.conv(_as_image(units)))
        return mixed[:, 1:] if self._is_even else mixed


def _as_image(units: Tensor) -> Tensor:
    """Rows are channels-last images one pixel high, which torch's 2D kernels take without the copy that 1D needs."""
    return units.unsqueeze(1).permute(0, 3, 1, 2)


def _as_rows(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).squeeze(1)
