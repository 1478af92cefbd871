"""The kernel ascends the marginal likelihood of small batches (Chen et al., 2020), and each cell is solved exactly."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from keirin.families.gaussian_process.net import GaussianProcessNet, logits
from keirin.nets.instances.learner import InstanceLearner

_SHARPNESSES = (2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
_GAINS = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)
_MOST_LINK_CELLS = 2**15  # rows times classes


class GaussianProcessLearner(InstanceLearner[GaussianProcessNet]):
    def _numbers_per_label(self) -> int:
        return 4 * self.net.d_out  # in two cells, in float64

    def _batch_loss(self, points: Tensor, rows: Tensor) -> Tensor:
        """It has the gradient of the negative log likelihood, under the best factor for the covariance."""
        covariance = self.net.covariance(points, self._sample.weights[rows])
        with torch.no_grad():
            targets, inverse = self._centred(rows), torch.cholesky_inverse(_cholesky(covariance))
            solved = inverse @ targets
            slopes = inverse.T.addmm_(solved, solved.T, alpha=-len(rows) / ((solved * targets).sum().item() + 1e-12))
        return torch.dot(covariance.flatten(), slopes.flatten()) / (2 * len(rows))

    def _solve(self) -> float:
        net, sample = self.net, self._sample
        net.prior, net.link = sample.mean_target(net.d_out), torch.ones(2)
        net.coefficients = torch.empty(*net.members.shape, net.d_out, dtype=torch.float64)
        last, left_out = slice(net.members.shape[1] // 2, None), []
        for rows, coefficients in zip(net.members, net.coefficients, strict=True):
            self._context.on_step()
            lower, targets = _cholesky(net.covariance(net.points[rows], sample.weights[rows])), self._centred(rows)
            whitened = torch.linalg.solve_triangular(lower, targets, upper=False)
            coefficients.copy_(torch.linalg.solve_triangular(lower.T, whitened, upper=True))
            # On the way, the factor has predicted each row from the rows before it.
            left_out.append((targets - lower.diagonal()[:, None] * whitened + net.prior)[last].float())
        return self._fit_link(torch.cat(left_out), net.members[:, last].flatten())

    def _fit_link(self, means: Tensor, rows: Tensor) -> float:
        chosen = slice(None, None, -(-means.numel() // max(_MOST_LINK_CELLS, 256 * self.net.d_out)))
        means, targets, weights = means[chosen], self._sample.targets[rows[chosen]], self._sample.weights[rows[chosen]]
        weights = weights / weights.sum()
        if self.net.d_out == 1:
            return (weights @ (means - targets).square()).item()
        least, *link = min(
            ((weights @ cross_entropy(logits(means, *link), targets, reduction="none")).item(), *link)
            for link in product(_SHARPNESSES, _GAINS)
        )
        self.net.link = torch.tensor(link)
        return least

    def _centred(self, rows: Tensor) -> Tensor:
        targets, d_out = self._sample.targets[rows], self.net.d_out
        return (targets if d_out == 1 else one_hot(targets, d_out)).double() - self._sample.mean_target(d_out)


def _cholesky(covariance: Tensor) -> Tensor:
    """With more noise, if rounding has left it too little."""
    for power in range(-5, 1):
        lower, failed = torch.linalg.cholesky_ex(covariance)
        if not failed:
            break
        covariance = covariance + 10.0**power * torch.eye(len(covariance))
    return lower  # type: ignore[no-any-return]
