import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from keirin.data.media.log_mel import N_BANDS, STEPS_PER_DECADE
from keirin.families.mel_convnet import KERNEL
from keirin.nets.blocks.dropout import Dropout
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params

_RANGE = 6 * STEPS_PER_DECADE  # 60 dB below a clip's loudest point, so that its volume plays no part


class MelConvnetNet(nn.Module):
    def __init__(self, params: Params, shape: ByteShape) -> None:
        super().__init__()
        d, self._masking, self._stretch = params["width"], params["masking"], params["stretch"]
        self.stem = nn.Conv1d(N_BANDS, d, KERNEL, stride=2, padding=KERNEL // 2)
        spacings = [2 ** (block % 4) for block in range(params["blocks"])]
        self.blocks = nn.ModuleList(nn.Conv1d(d, d, KERNEL, dilation=n, padding=n * (KERNEL // 2)) for n in spacings)
        self.norms = nn.ModuleList(nn.LayerNorm(d) for _ in range(params["blocks"] + 1))
        self.dropout = Dropout(params["dropout"])
        self.output = nn.Linear(2 * d, shape.d_out)

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """(n_rows, n_bytes) and (n_rows,) to (n_rows, d_out). Padding is 0 wherever a convolution reads it."""
        frames = pad(content, (0, -content.shape[1] % N_BANDS)).view(len(content), -1, N_BANDS).float()
        frames = (1 + (frames - frames.amax((1, 2), keepdim=True).clamp(min=_RANGE)) / _RANGE).clamp(min=0) * 3
        n_frames = (lengths // N_BANDS).clamp(min=1)
        if self.training:
            frames, n_frames = self._augmented(frames, n_frames)
        units = self.stem(frames.mT).mT
        mask = (torch.arange(units.shape[1], device=units.device) * 2 < n_frames[:, None])[:, :, None]
        for conv, norm in zip(self.blocks, self.norms, strict=False):
            units = units + conv((gelu(norm(units)) * mask).mT).mT
        units = self.norms[-1](units).relu() * mask
        outputs: Tensor = self.output(self.dropout(torch.cat([units.amax(1), units.sum(1) / mask.sum(1)], dim=1)))
        return outputs

    def _augmented(self, frames: Tensor, n_frames: Tensor) -> tuple[Tensor, Tensor]:
        """Each clip is played faster or slower, and loses a run of frames and one of bands (Park et al., 2019)."""
        (n_rows, longest, _), device = frames.shape, frames.device
        pace, when, which, how_long, how_wide = torch.rand(5, n_rows, 1, device=device)
        pace = 1 + self._stretch * (2 * pace - 1)
        times, bands = (
            torch.arange(int(longest / (1 - self._stretch)) + 1, device=device),
            torch.arange(N_BANDS, device=device),
        )
        counts = (n_frames[:, None] / pace).ceil()
        sources = (times * pace).long().clamp(max=longest - 1)
        is_heard = (times < counts) & ((times / counts - when).abs() >= self._masking * how_long / 2)
        is_kept = (bands / N_BANDS - which).abs() >= self._masking * how_wide / 2
        stretched = frames.gather(1, sources[:, :, None].expand(-1, -1, N_BANDS))
        return stretched * is_heard[:, :, None] * is_kept[:, None], counts[:, 0].long()
