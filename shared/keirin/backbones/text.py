"""A sentence encoder."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from keirin.backbones.base import Backbone
from keirin.errors import InputError

_MOST_TOKENS = 256


class TextBackbone(Backbone):
    """Beside the usual mean of its last layer, it gives the maxima of its middle one, which keep single words."""

    def __init__(self, net: Any, description: Mapping[str, Any]) -> None:
        from tokenizers import Tokenizer

        super().__init__(net, description)
        self.d_features = 2 * net.config.hidden_size
        try:
            self._tokenizer = Tokenizer.from_str(description["tokenizer"])
        except Exception:  # the library raises nothing narrower
            raise InputError("Its tokenizer is unreadable.") from None
        self._tokenizer.enable_truncation(min(_MOST_TOKENS, net.config.max_position_embeddings))
        self._tokenizer.no_padding()

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """Each row holds UTF-8, perhaps cut within a character."""
        rows = zip(content.byte().cpu().numpy(), lengths.tolist(), strict=True)
        tokens = [self._tokenizer.encode(row[:n].tobytes().decode(errors="ignore")).ids or [0] for row, n in rows]
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, tokens)), batch_first=True).to(content.device)
        counts = torch.tensor(list(map(len, tokens)), device=ids.device)[:, None]
        mask = torch.arange(ids.shape[1], device=ids.device) < counts
        layers = self.net(ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        last, middle, is_padding = layers[-1].float(), layers[len(layers) // 2].float(), ~mask[:, :, None]
        means, maxima = last.masked_fill(is_padding, 0).sum(1) / counts, middle.masked_fill(is_padding, -1e9).amax(1)
        return torch.cat([means, maxima], dim=1)
