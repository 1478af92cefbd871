"""Fits a linear model by preconditioned conjugate gradients, from where the epoch before left it.

A step takes two products with the inputs, and forms no matrix of inputs by inputs. Outputs lie as (d_out, n_rows),
which vectorises where classes are few.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin.families.linear.net import LinearNet
from keirin.learning.context import ChunkContext
from keirin.nets.feeds import CPU, ArrayFeed
from keirin.nets.inference import load_weights, run_net, to_arrays
from keirin.nets.training.sample import Sample
from keirin.plugins import Definition, Fold
from keirin.plugins.learner import Arrays

_MOST_CELLS = 2**26  # of inputs and outputs, in memory. A table with more is sampled
_MOST_STEPS = 20  # of an epoch
_TOLERANCE = 1e-5  # a step that gains less than this share of the loss is the last
_LEAST_L2 = 1e-4
_LONGEST_STEP = 4.0  # of any logit, since the curvature may be nothing like what it is where the step starts


class LinearLearner:
    def __init__(self, net: nn.Module, definition: Definition, fold: Fold, context: ChunkContext) -> None:
        assert isinstance(net, LinearNet)
        torch.set_num_threads(context.threads)
        self._net, self._params, self._on_step = net.requires_grad_(False), definition.params, context.on_step
        self._is_regression, d_out = fold.target.is_regression, fold.shape.d_out
        per_row = net.layout.d_encoded + 2 * len(net.layout.large) + 4 * d_out
        sample = Sample.of(fold, most_rows=_MOST_CELLS // per_row, seed=context.seed)
        self._inputs, self._targets, self._weights = _Inputs(net, sample), sample.targets.view(1, -1), sample.weights
        self._validation = ArrayFeed({name: fold.validation.inputs[name] for name in sample.inputs}, CPU)
        net.bias.copy_(sample.mean_target(d_out) if self._is_regression else sample.mean_target(d_out).log())

    def train_epoch(self, epoch: int) -> float:
        inputs, net = self._inputs, self._net
        l2 = max(self._params["l2"] * self._params["l2_factor"] ** (epoch - 1), _LEAST_L2)
        solution = torch.cat([net.weight, (net.bias + inputs.means @ net.weight[: len(inputs.means)])[None]])
        penalties = torch.full((len(solution), 1), l2)
        penalties[-1] = 0  # of the bias
        outputs = inputs.times(solution)
        loss, errors, chances = self._at(outputs)
        curvature = 1 if chances is None else (chances * (1 - chances)) @ self._weights / len(self._weights) + 1e-6
        diagonal = inputs.squares[:, None] * curvature + penalties
        direction = before = torch.zeros_like(solution)
        size_before = 1.0
        for _ in range(_MOST_STEPS):
            self._on_step()
            gradient = inputs.transposed_times(errors).addcmul_(penalties, solution)
            scaled = gradient / diagonal
            size = _dot(gradient, scaled)
            direction = direction * max((size - _dot(before, scaled)) / size_before, 0) - scaled  # Polak and Ribière
            moves = inputs.times(direction)
            slope, bend = _dot(gradient, direction), self._bend(moves, chances) + _dot(direction, penalties * direction)
            if not (size > 0 and bend > 0):
                break
            most = np.inf if chances is None else _LONGEST_STEP / max(moves.abs().max().item(), 1e-12)
            length = min(max(-slope / bend, -most), most)
            solution.add_(direction, alpha=length)
            loss, errors, chances = self._at(outputs.add_(moves, alpha=length))
            before, size_before = gradient, size
            if -slope * length < _TOLERANCE * loss:
                break
        net.weight.copy_(solution[:-1])
        net.bias.copy_(solution[-1] - inputs.means @ solution[: len(inputs.means)])
        return loss / len(self._weights) * (2 if self._is_regression else 1)

    def validate(self) -> NDArray[np.float32]:
        return run_net(self._net, self._validation, on_step=self._on_step)

    def weights(self) -> Arrays:
        return to_arrays(self._net.state_dict())

    def checkpoint(self) -> Arrays:
        return self.weights()

    def restore(self, checkpoint: Arrays) -> None:
        load_weights(self._net, checkpoint)

    def _at(self, outputs: Tensor) -> tuple[float, Tensor, Tensor | None]:
        """The rows' summed loss, its gradient in the outputs, and the classes' probabilities."""
        if self._is_regression:
            errors = outputs - self._targets
            return _dot(errors, weighted := errors * self._weights) / 2, weighted, None
        logs = outputs.log_softmax(0)
        chances = logs.clamp(min=-40).exp_()  # which keeps clear of the slow, denormal numbers
        errors = (chances * self._weights).scatter_add_(0, self._targets, -self._weights[None])
        return -_dot(logs.gather(0, self._targets), self._weights), errors, chances

    def _bend(self, moves: Tensor, chances: Tensor | None) -> float:
        """The loss's second derivative, as the outputs go along `moves`."""
        if chances is None:
            return _dot(moves.square(), self._weights)
        return _dot((moves - (moves * chances).sum(0)).square_().mul_(chances).sum(0), self._weights)


class _Inputs:
    """The matrix of the centred dense inputs, the large columns' one-hot codes, and a column of ones."""

    def __init__(self, net: LinearNet, sample: Sample) -> None:
        weights, dense = sample.weights, net.columns(**sample.inputs)
        self.means = weights @ dense / len(weights)
        self._dense = dense.sub_(self.means)
        self._codes = net.large(sample.inputs["categorical"]).T.contiguous() + len(self.means) if net.large else ()
        self.squares = torch.zeros(len(net.weight) + 1)  # each column's weighted sum of them
        for rows, of_rows in zip(dense.split(4096), weights.split(4096), strict=True):
            self.squares[: len(self.means)] += of_rows @ rows.square()
        for codes in self._codes:
            self.squares.index_add_(0, codes, weights)
        self.squares[-1] = len(weights)

    def times(self, solution: Tensor) -> Tensor:
        """(n_inputs, d_out) to (d_out, n_rows)."""
        outputs = torch.addmm(solution[-1, :, None], solution[: len(self.means)].T.contiguous(), self._dense.T)
        for codes in self._codes:
            outputs += solution.index_select(0, codes).T
        return outputs

    def transposed_times(self, errors: Tensor) -> Tensor:
        """(d_out, n_rows) to (n_inputs, d_out)."""
        sums = torch.zeros(len(errors), len(self.squares))
        sums[:, : len(self.means)], sums[:, -1] = errors @ self._dense, errors.sum(1)
        for codes in self._codes:
            sums.scatter_add_(1, codes.expand_as(errors), errors)
        return sums.T.contiguous()


def _dot(one: Tensor, other: Tensor) -> float:
    return torch.dot(one.reshape(-1), other.reshape(-1)).item()
