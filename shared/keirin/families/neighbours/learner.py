"""Everything is chosen by how well training rows are predicted from the other training rows."""

from itertools import product

import torch
from torch import Tensor

from keirin.families.neighbours.net import NeighboursNet, closeness
from keirin.nets.instances.learner import InstanceLearner
from keirin.nets.instances.space import distances

_N_LEFT_OUT = 2000
_OFFSETS = (0.1, 1.0)  # of the mean distance to the nearest row
_POWERS = (0.0, 1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 21.0)
_SMOOTHINGS = (0.003, 0.03, 0.3, 1.0)
_SHARPNESS = 4.0  # of a batch's votes, at the scales that learning starts from
_FAR = 1e9


class NeighboursLearner(InstanceLearner[NeighboursNet]):
    def _batch_loss(self, points: Tensor, rows: Tensor) -> Tensor:
        """All the other rows of the batch vote, each by a weight that falls smoothly with its distance."""
        targets, weights = self._sample.targets.view(-1)[rows], self._sample.weights[rows]
        logits = (weights.log() - _SHARPNESS * distances(points, points)).fill_diagonal_(-_FAR)
        votes = (logits - logits.detach().amax(1, keepdim=True)).clamp(min=-30).softmax(1)
        if self.net.d_out == 1:
            return (((votes @ targets - targets).square() @ weights) / len(rows) + 1e-6).log() / 2
        return -((votes * (targets[:, None] == targets)).sum(1) + 1e-3).log() @ weights / len(rows)

    def _solve(self) -> float:
        net, targets = self.net, self._sample.targets.view(-1)
        net.targets, net.row_weights, net.prior = targets, self._sample.weights, self._sample.mean_target(net.d_out)
        apart, rows = self._neighbours_of_first(n_rows := min(len(targets), _N_LEFT_OUT))
        truth, weights = targets[:n_rows, None], net.row_weights[:n_rows] / net.row_weights[:n_rows].sum()
        # What each neighbour and the prior say: the quantity, or the probability of the row's true class.
        said, prior = (targets[rows], net.prior) if net.d_out == 1 else (targets[rows] == truth, net.prior[truth])
        counts = (2 ** torch.arange(0, 9.5, 0.5)).round().long().clamp(max=rows.shape[1]).unique()
        unit, tried = apart[:, 0].mean().item() + 1e-6, []
        for offset, power in product(_OFFSETS, _POWERS):
            self._context.on_step()
            votes = closeness(apart, offset * unit, power) * net.row_weights[rows]
            sums, totals = ((values.cumsum(1))[:, counts - 1] for values in (votes * said, votes))
            for smoothing in _SMOOTHINGS:
                predicted = (sums + smoothing * prior) / (totals + smoothing)
                loss, best = (weights @ ((predicted - truth).square() if net.d_out == 1 else -predicted.log())).min(0)
                tried.append((loss.item(), counts[best].item(), offset * unit, power, smoothing))
        least, *vote = min(tried)
        net.vote = torch.tensor(vote)
        return least

    def _neighbours_of_first(self, n_rows: int) -> tuple[Tensor, Tensor]:
        """As `search` gives them for the first held rows, but without those rows themselves."""
        net = self.net
        count = min(self._params["max_neighbours"] + 1, net.members.shape[1])
        apart, rows = torch.empty(n_rows, count), torch.empty(n_rows, count, dtype=torch.int32)
        for cell, places in net.by_cell(net.points[:n_rows]):
            self._context.on_step()
            apart[places], rows[places] = net.search(net.points[places], cell, count)
        others = (rows == torch.arange(n_rows)[:, None]).byte().argsort(stable=True)[:, : max(count - 1, 1)]
        return apart.gather(1, others), rows.gather(1, others)
