"""One net in training, in two forms: as PyTorch's tutorials teach it, and tuned."""

import zlib
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.speed.peers.race import SIDE, Race
from benchmarks.speed.peers.reading import Data, Part


def build(race: Race, name: str, data: Data) -> nn.Module:
    torch.default_generator.manual_seed(zlib.crc32(f"{race.seed} {name}".encode()))
    widths, layers = race.nets[name].widths, []
    for before, after in pairwise((data.train.inputs.shape[1], *widths)):
        if race.kind == "table":
            layers += [nn.Linear(before, after), nn.ReLU()]
        else:
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    if race.kind == "table":
        return nn.Sequential(*layers, nn.Linear(widths[-1], data.n_classes))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(widths[-1] * (SIDE >> len(widths)) ** 2, data.n_classes))


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    negatives, positives = np.sort(scores[labels == 0]), scores[labels == 1]
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


class Loop:
    """Keeps the weights of its best epoch, as Keirin does. It pickles without its data."""

    def __init__(self, race: Race, name: str, data: Data) -> None:
        self.race, self.name, self.net = race, name, build(race, name, data).to(data.train.inputs.device)
        self.epoch, self.best_score, self.best_weights = 0, -1.0, {}

    def train_epoch(self, part: Part) -> None:
        raise NotImplementedError

    def outputs(self, part: Part) -> Tensor:
        raise NotImplementedError

    def advance(self, data: Data) -> float:
        """Train and validate one epoch, and return the best score so far."""
        self.net.train()
        self.train_epoch(data.train)
        self.epoch += 1
        if (score := self.score(data.validation)) > self.best_score:
            self.best_score = score
            self.best_weights = {key: tensor.clone() for key, tensor in self.net.state_dict().items()}
        return self.best_score

    def score(self, part: Part) -> float:
        """AUC for two classes, and otherwise accuracy."""
        self.net.eval()
        with torch.inference_mode():
            outputs, labels = self.outputs(part).cpu().numpy(), part.labels.cpu().numpy()
        if outputs.shape[1] == 2:
            return auc(outputs[:, 1] - outputs[:, 0], labels)
        return float((outputs.argmax(axis=1) == labels).mean())


class TutorialLoop(Loop):
    def __init__(self, race: Race, name: str, data: Data) -> None:
        super().__init__(race, name, data)
        self.optimiser = torch.optim.Adam(self.net.parameters(), lr=race.nets[name].lr)

    def train_epoch(self, part: Part) -> None:
        for inputs, labels in DataLoader(TensorDataset(*part), self.race.batch_size, shuffle=True):
            self.optimiser.zero_grad()
            cross_entropy(self.net(inputs), labels).backward()
            self.optimiser.step()

    def outputs(self, part: Part) -> Tensor:
        return torch.cat([self.net(inputs) for inputs, _ in DataLoader(TensorDataset(*part), self.race.batch_size)])


class TunedLoop(Loop):
    """Sliced tensors, channels-last, and Adam's fused kernel without torch.optim, which imports the compiler."""

    def __init__(self, race: Race, name: str, data: Data) -> None:
        super().__init__(race, name, data)
        self.net.to(memory_format=torch.channels_last)
        self.lr = race.nets[name].lr
        self.means, self.squares = ([torch.zeros_like(p) for p in self.net.parameters()] for _ in range(2))
        self.n_steps = torch.zeros((), device=data.train.inputs.device)
        self.shuffling = np.random.default_rng([race.seed, zlib.crc32(name.encode())])

    def train_epoch(self, part: Part) -> None:
        parameters = list(self.net.parameters())
        state = (self.means, self.squares, [], [self.n_steps] * len(parameters))
        adam = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8, "amsgrad": False, "maximize": False}
        order = torch.from_numpy(self.shuffling.permutation(len(part.labels))).to(part.labels.device)
        for rows in order.split(self.race.batch_size):
            cross_entropy(self.net(part.inputs.index_select(0, rows)), part.labels.index_select(0, rows)).backward()
            self.n_steps.add_(1)
            torch._fused_adam_(parameters, [p.grad for p in parameters], *state, lr=self.lr, **adam)
            for parameter in parameters:
                parameter.grad = None

    def outputs(self, part: Part) -> Tensor:
        n_rows = 256 if part.inputs.ndim == 4 and part.inputs.is_cpu else 2048  # few images stay in a CPU's cache
        return torch.cat([self.net(inputs) for inputs in part.inputs.split(n_rows)])


def score_on_test(race: Race, name: str, weights: dict[str, Tensor], data: Data) -> float:
    loop = TunedLoop(race, name, data)
    loop.net.load_state_dict(weights)
    return loop.score(data.test)
