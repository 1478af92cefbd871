"""Whisper's encoder (Radford et al., 2022), run on a clip's own length where it was trained on 30 seconds."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, pad

from keirin.backbones.base import Backbone
from keirin.data.media.log_mel import FLOOR, N_BANDS, STEPS_PER_DECADE

_FRAMES_PER_BLOCK = 50  # a clip is padded to whole blocks, and by one more
_DECADES = 8  # that Whisper hears, below the loudest


class AudioBackbone(Backbone):
    def __init__(self, net: Any, description: Mapping[str, Any]) -> None:
        super().__init__(net, description)
        self.d_features = 3 * net.config.d_model

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """Each row holds log-mel frames. It is padded by its own length, so the rest of its batch plays no part."""
        n_frames, most = (lengths // N_BANDS).clamp(min=1), 2 * self.net.config.max_source_positions
        sizes = ((n_frames // _FRAMES_PER_BLOCK + 2) * _FRAMES_PER_BLOCK).clamp(max=most)
        features = torch.zeros(len(content), self.d_features, device=content.device)
        for size in sizes.unique().tolist():
            rows = sizes == size
            frames = pad(content[rows], (0, size * N_BANDS - content.shape[1])).view(-1, size, N_BANDS)
            features[rows] = self._pooled(frames / STEPS_PER_DECADE + FLOOR, n_frames[rows].clamp(max=most))
        return features

    def _pooled(self, logs: Tensor, n_frames: Tensor) -> Tensor:
        net, heard = self.net, torch.maximum(logs, logs.amax((1, 2), keepdim=True) - _DECADES)
        units = gelu(net.conv2(gelu(net.conv1((heard.mT + 4) / 4)))).mT
        layers = [units + net.embed_positions.weight[: units.shape[1]]]
        for layer in net.layers:
            layers.append(layer(layers[-1], None))
        is_heard = (torch.arange(units.shape[1], device=units.device) * 2 < n_frames[:, None])[:, :, None]
        middle, last = (net.layer_norm(layers[place]).float() for place in (len(layers) // 2, -1))
        means = [(one * is_heard).sum(1) / is_heard.sum(1) for one in (middle, last)]
        return torch.cat([*means, last.masked_fill(~is_heard, -1e9).amax(1)], dim=1)
