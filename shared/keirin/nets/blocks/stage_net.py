"""A net of stages, each a convolution and a pool, and then more convolutions or residual blocks."""

import torch
from torch import Tensor, nn

from keirin.nets.blocks.dense import ACTIVATIONS
from keirin.nets.blocks.dropout import Dropout
from keirin.plugins import ImageShape
from keirin.plugins.definition import Params


class _Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        added: Tensor = super().forward(maps)  # type: ignore[no-untyped-call]
        return maps + added


class StageNet(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, params: Params, shape: ImageShape, *, n_convolutions: int, is_residual: bool) -> None:
        super().__init__()
        self._averages_mirror = params["mirror_average"]
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(getattr(shape, name)).view(-1, 1, 1))

        def normed(width: int) -> list[nn.Module]:
            return [nn.BatchNorm2d(width), ACTIVATIONS[params["activation"]]()]

        def convolved(d_in: int, width: int) -> nn.Module:
            return nn.Conv2d(d_in, width, 3, padding=1, bias=False)

        self.stages, d_in = nn.Sequential(), shape.channels
        for width in params["widths"]:
            # Pooling first leaves the norm and the activation, which wait on memory, a quarter of the work.
            self.stages.extend([convolved(d_in, width), nn.MaxPool2d(2, ceil_mode=True), *normed(width)])
            for _ in range(n_convolutions // (1 + is_residual)):
                layers = [layer for _ in range(1 + is_residual) for layer in (convolved(width, width), *normed(width))]
                self.stages.extend([_Residual(*layers)] if is_residual else layers)
            d_in = width
        self.dropout = Dropout(params["dropout"]) if params["dropout"] else nn.Identity()
        self.output = nn.Linear(d_in, shape.d_out)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """(n_rows, channels, height, width) to (n_rows, d_out)."""
        outputs = self._once(images)
        return (outputs + self._once(images.flip(3))) / 2 if self._averages_mirror and not self.training else outputs

    def _once(self, images: Tensor) -> Tensor:
        maps = self.stages((images - self.mean) / self.std)
        outputs: Tensor = self.output(self.dropout(maps.amax(dim=(2, 3))))
        return outputs
