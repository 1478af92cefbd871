"""The two races, as every contender is told them."""

import json
import random
import sys
from dataclasses import asdict, dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Self

ETA = 3
N_WORKERS = 2
RATES = (0.0003, 0.001, 0.003)
SIDE = 28  # of an image


@dataclass(frozen=True)
class Net:
    widths: tuple[int, ...]  # of an MLP's hidden layers, or the channels of a conv net's stages
    lr: float

    @property
    def name(self) -> str:
        return f"{'x'.join(map(str, self.widths))}-{self.lr}"


@dataclass(frozen=True, kw_only=True)
class Race:
    kind: str  # "table" or "images"
    max_epochs: int
    batch_size: int
    seed: int = 0
    data: str = ""  # the folder that holds train.csv and test.csv, or images.zip

    @property
    def nets(self) -> dict[str, Net]:
        """In an order that the seed shuffles, since pruning without waiting depends on who comes first."""
        if self.kind == "table":
            shapes = [(width,) * depth for width, depth in product((64, 128, 256), (1, 2, 3))]
        else:
            shapes = [(8, 8), (8, 16), (16, 16)]
        nets = [Net(widths, lr) for widths, lr in product(shapes, RATES)]
        random.Random(self.seed).shuffle(nets)
        return {net.name: net for net in nets}

    @property
    def stops(self) -> list[int]:
        """The rungs, and the last epoch."""
        return [*(ETA**k for k in range(self.max_epochs) if ETA**k < self.max_epochs), self.max_epochs]

    def multiplications(self, net: Net, d_in: int, n_classes: int) -> int:
        """In one row's way through the net. `d_in` counts a table's inputs, or an image's channels."""
        if self.kind == "table":
            return sum(before * after for before, after in pairwise((d_in, *net.widths, n_classes)))
        stages = enumerate(pairwise((d_in, *net.widths)))
        convolutions = sum(9 * before * after * (SIDE >> halvings) ** 2 for halvings, (before, after) in stages)
        return convolutions + net.widths[-1] * (SIDE >> len(net.widths)) ** 2 * n_classes

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_command_line(cls) -> Self:
        return cls(**json.loads(sys.argv[1]))


RACES = {
    "adult": Race(kind="table", max_epochs=27, batch_size=256),
    "fashion-mnist": Race(kind="images", max_epochs=9, batch_size=128),
}


def write_outcome(*, winner: str, test: float, epochs: list[tuple[str, int]]) -> None:
    """`epochs` has each net's name and how far it trained. It goes to a file, since frameworks print too."""
    outcome: dict[str, Any] = {"winner": winner, "test": test, "epochs": epochs}
    Path("outcome.json").write_text(json.dumps(outcome))
