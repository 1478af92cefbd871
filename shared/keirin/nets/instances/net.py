"""A model that holds its training rows, in overlapping cells, and answers for a row from the cell nearest to it.

So the cost of a row is that of a cell, however many rows are held.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from keirin.nets.instances.space import Space, squared_distances
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_OVERLAP = 2  # the cells that a row is in, on average
_K_MEANS_STEPS = 4
MOST_PAIRS = 2**19  # whose distances are worked out at once


class InstanceNet(nn.Module):
    """Its stored buffers are empty until it is fitted or loaded."""

    points: Tensor  # (n_rows, d)
    centres: Tensor  # (n_cells, d)
    members: Tensor  # (n_cells, n_members): places in `points`, rising

    def __init__(self, params: Params, shape: TableShape, *fitted: str) -> None:
        super().__init__()
        self.space, self.d_out, self._cell_rows = Space(params, shape), shape.d_out, params["cell_rows"]
        for name in ("points", "centres", "members", *fitted):
            self.register_buffer(name, torch.empty(0))

    def load_state_dict(self, state_dict: Mapping[str, Any], *arguments: Any, **options: Any) -> Any:
        for name in dict(self.named_buffers(recurse=False)).keys() & state_dict.keys():
            setattr(self, name, torch.empty_like(state_dict[name]))
        return super().load_state_dict(state_dict, *arguments, **options)

    def hold(self, points: Tensor) -> None:
        """They must be in a random order. The cells are those of k-means, each filled up from across its borders."""
        n_rows = len(points)
        n_cells = 1 if n_rows <= 1.5 * self._cell_rows else -(-_OVERLAP * n_rows // self._cell_rows)
        centres = points[:n_cells].clone()
        for _ in range(_K_MEANS_STEPS):
            nearest = squared_distances(points, centres).argmin(1)
            centres = centres.index_add_(0, nearest, points) / (nearest.bincount(minlength=n_cells)[:, None] + 1)
        beyond = squared_distances(centres, points)
        beyond -= beyond.amin(0)
        members = beyond.topk(n_rows if n_cells == 1 else self._cell_rows, largest=False, sorted=False).indices
        self.points, self.centres, self.members = points, centres, members.sort().values.int()

    def by_cell(self, points: Tensor) -> Iterator[tuple[int, Tensor]]:
        """A cell, and the places of some of the points that it answers for."""
        nearest = squared_distances(points.double(), self.centres.double()).argmin(1)
        for cell in nearest.unique().tolist():
            for places in (nearest == cell).nonzero()[:, 0].split(max(MOST_PAIRS // self.members.shape[1], 1)):
                yield cell, places

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        points = self.space.encode(numeric, categorical) * self.space.scales()
        outputs = points.new_empty(len(points), self.d_out)
        for cell, places in self.by_cell(points):
            outputs[places] = self.answer(points[places], cell).float()
        return outputs

    def answer(self, points: Tensor, cell: int) -> Tensor:
        """(n_points, d_out)."""
        raise NotImplementedError
