import torch
from torch import Tensor

from keirin.nets.instances.net import InstanceNet
from keirin.nets.instances.space import squared_distances
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class NeighboursNet(InstanceNet):
    targets: Tensor  # (n_rows,): classes, or standardised quantities
    row_weights: Tensor
    prior: Tensor  # (d_out,): the mean target
    vote: Tensor  # how many neighbours vote, the `offset` and `power` of `closeness`, and the prior's weight

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__(params, shape, "targets", "row_weights", "prior", "vote")

    def search(self, points: Tensor, cell: int, count: int) -> tuple[Tensor, Tensor]:
        """The distances and the places of the nearest held rows, both (n_points, count), from the nearest on."""
        members = self.members[cell]
        squares = squared_distances(points.double(), self.points[members].double())
        # Rows that are equally far must come in the same order, however the products were rounded.
        squares.add_(torch.arange(1, len(members) + 1, dtype=torch.float64, device=points.device), alpha=1e-11)
        nearest = squares.topk(count, largest=False)
        return nearest.values.clamp_(min=0).sqrt_().float(), members[nearest.indices]

    def answer(self, points: Tensor, cell: int) -> Tensor:
        count, offset, power, smoothing = self.vote.tolist()
        distances, rows = self.search(points, cell, int(count))
        votes = closeness(distances, offset, power) * self.row_weights[rows]
        totals = self.prior.mul(smoothing).repeat(len(points), 1)
        if self.d_out == 1:
            totals += (votes * self.targets[rows]).sum(1, keepdim=True)
            return totals / votes.sum(1, keepdim=True).add(smoothing)
        return totals.scatter_add_(1, self.targets[rows], votes).log_()


def closeness(distances: Tensor, offset: float, power: float) -> Tensor:
    """1 for the nearest, and falling as a power of the distance."""
    return ((distances[:, :1] + offset) / (distances + offset)).log_().mul_(power).clamp_(min=-40).exp_()
