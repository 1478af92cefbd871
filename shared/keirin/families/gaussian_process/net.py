import torch
from torch import Tensor, nn

from keirin.nets.instances.net import InstanceNet
from keirin.nets.instances.space import distances
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_LEAST_NOISE = 1e-6


class GaussianProcessNet(InstanceNet):
    """It works in float64, since a kernel's matrix is nearly singular where there is little noise."""

    coefficients: Tensor  # (n_cells, n_members, d_out)
    prior: Tensor  # (d_out,): the mean target
    link: Tensor  # the `sharpness` and `gain` of `logits`

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__(params, shape, "coefficients", "prior", "link")
        self.log_mix = nn.Parameter(torch.tensor([-1.0, 0.0, 0.0]))
        self.log_noise = nn.Parameter(torch.tensor(-1.5))

    def kernel(self, points: Tensor, others: Tensor) -> Tensor:
        """A learnt mix of the Matérn kernels of orders 1/2, 3/2 and 5/2, from rough to smooth."""
        _, once, twice = mix = self.log_mix.double().softmax(0)
        apart = distances(points.double(), others.double())
        return torch.addcmul(mix.sum(), apart, torch.addcmul(once + twice, apart, twice / 3)).mul_(apart.neg().exp_())

    def covariance(self, points: Tensor, weights: Tensor) -> Tensor:
        """Of these rows' targets, up to a factor. A row of twice the weight has half the noise."""
        kernel = self.kernel(points, points)
        kernel.diagonal().add_((2 * self.log_noise.double()).exp() / weights + _LEAST_NOISE)
        return kernel

    def answer(self, points: Tensor, cell: int) -> Tensor:
        means = self.kernel(points, self.points[self.members[cell]]) @ self.coefficients[cell] + self.prior
        return means if self.d_out == 1 else logits(means, *self.link.tolist())


def logits(means: Tensor, sharpness: float, gain: float) -> Tensor:
    """The means are roughly probabilities, but may lie below 0. The sharper, the more they are taken at their word."""
    return nn.functional.softplus((sharpness * means).clamp(min=-30)).log_().mul_(gain)
