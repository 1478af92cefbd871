"""One rank's part in step-synchronous data parallelism: its share of each batch, and summing with the others.

The gradients are summed in one call after the backward pass, so that a rank that runs out of memory can retry alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn


class TeamError(Exception):
    """Another rank cannot be reached."""


@dataclass(frozen=True)
class Team:
    rank: int
    size: int

    def share(self, rows: Tensor) -> tuple[Tensor, float]:
        """This rank's rows of a batch, and their weight. All ranks' weights sum to 1."""
        if len(rows) < 2 * self.size:  # too few to give each the two rows that batch norm needs
            return rows, 1 / self.size
        ours = rows[self.rank :: self.size]
        return ours, len(ours) / len(rows)

    def sum_gradients(self, net: nn.Module) -> None:
        trained = [parameter for parameter in net.parameters() if parameter.requires_grad]
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
        for parameter, gradient in zip(trained, _summed(gradients), strict=True):
            parameter.grad = gradient

    def end_epoch(self, net: nn.Module, total_loss: Tensor) -> None:
        """Sum the loss, and average the buffers, which each rank has taken from its own rows."""
        _sum(total_loss)
        stored = {tensor.data_ptr() for tensor in net.state_dict().values()}
        buffers = [buffer for buffer in net.buffers() if buffer.data_ptr() in stored and buffer.is_floating_point()]
        for buffer, total in zip(buffers, _summed(buffers) if buffers else (), strict=True):
            buffer.copy_(total / self.size)


def _summed(tensors: list[Tensor]) -> Iterable[Tensor]:
    """In one call, since for a small net each call costs more than its bytes."""
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
    _sum(flat)
    pieces = flat.split([tensor.numel() for tensor in tensors])
    # Copied into the tensors' own layout, which the fused optimisers take to be that of the weights.
    return (torch.empty_like(t).copy_(piece.view(t.shape)) for piece, t in zip(pieces, tensors, strict=True))


def _sum(tensor: Tensor) -> None:
    try:
        dist.all_reduce(tensor)
    except RuntimeError as error:
        raise TeamError("its devices lost touch with each other") from error
