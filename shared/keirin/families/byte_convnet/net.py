import torch
from torch import Tensor, nn

from keirin.families.byte_convnet import PATCHES_PER_KERNEL
from keirin.nets.blocks.dropout import Dropout
from keirin.nets.blocks.patch_encoder import PatchEncoder, RowConv
from keirin.plugins import ByteShape
from keirin.plugins.definition import Params


class ByteConvnetNet(nn.Module):
    def __init__(self, params: Params, shape: ByteShape) -> None:
        super().__init__()
        d = params["width"]
        self.patches = PatchEncoder(params, has_positions=False)
        self.blocks = nn.ModuleList(RowConv(d, d, PATCHES_PER_KERNEL) for _ in range(params["blocks"]))
        self.dropout = Dropout(params["dropout"])
        self.output = nn.Linear(2 * d, shape.d_out)

    def forward(self, content: Tensor, lengths: Tensor) -> Tensor:
        """(n_rows, n_bytes) and (n_rows,) to (n_rows, d_out)."""
        units, mask = self.patches(content, lengths)
        for conv in self.blocks:
            units = units + conv(units).relu() * mask
        # No unit is negative, so the padding's zeros never raise a maximum.
        pooled = torch.cat([units.amax(dim=1), units.sum(dim=1) / mask.sum(dim=1).clamp(min=1)], dim=1)
        outputs: Tensor = self.output(self.dropout(pooled))
        return outputs
