"""One epoch of Keirin's training loop against one of the loop that PyTorch's tutorial teaches."""

import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median

import click
import torch
from torch.utils.data import DataLoader, TensorDataset

from keirin.data.options import DatasetOptions
from keirin.data.prepared import PreparedDataset, prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.planning.planner import plan_job
from keirin.spec.schemas import load_spec
from keirin_worker.chunks.setup import Setup

ADULT = Path(__file__).resolve().parents[1] / "examples" / "adult.csv.gz"
WIDTHS = ([64], [128, 128], [256, 256, 256])
TRAINING = {"optimizer": "adam", "lr": 0.001, "batch_size": 256, "schedule": "constant"}

Epoch = Callable[[], float]  # trains the next epoch, and returns its mean loss


def keirin_loop(setup: Setup) -> Epoch:
    context = setup.context(train_score=lambda *_: None)  # the tutorial's loop scores nothing either
    learner, epochs = setup.family.learner(setup.definition, setup.fold(0), context), count(1)
    return lambda: learner.train_epoch(next(epochs))


def tutorial_loop(setup: Setup) -> Epoch:
    definition, fold = setup.definition, setup.fold(0)
    torch.manual_seed(0)
    net = setup.family.build(definition.params, fold.shape)
    arrays = (fold.train.inputs["numeric"], fold.train.inputs["categorical"], fold.target.encode(fold.train.labels))
    rows = TensorDataset(*map(torch.tensor, arrays))
    loader = DataLoader(rows, batch_size=definition.training.batch_size, shuffle=True)
    optimiser = torch.optim.Adam(net.parameters(), lr=definition.training.lr)
    criterion = torch.nn.CrossEntropyLoss()

    def epoch() -> float:
        net.train()
        total = 0.0
        for numeric, categorical, targets in loader:
            optimiser.zero_grad()
            loss = criterion(net(numeric, categorical), targets)
            loss.backward()
            optimiser.step()
            total += loss.item() * len(targets)
        return total / len(rows)

    return epoch


def _setups(dataset: PreparedDataset, n_epochs: int) -> list[Setup]:
    listed = [{"params": {"widths": widths}, "training": TRAINING} for widths in WIDTHS]
    spec = load_spec({"dataset": "adult", "definitions": listed, "race": {"max_epochs": n_epochs}})
    plan, definitions = plan_job(spec, dataset.profile, dataset.parts)
    return [Setup(definition, plan, dataset.encoded, plan.target(dataset.profile)) for definition in definitions]


def _figures(ours: Epoch, tutorial: Epoch, n_pairs: int) -> list[str]:
    loops = [ours, tutorial]
    losses = {loop: loop() for loop in loops}  # untimed: a first epoch pays for imports and allocations
    seconds: dict[Epoch, list[float]] = {loop: [] for loop in loops}
    for _ in range(n_pairs):
        for loop in loops:
            started = time.perf_counter()
            losses[loop] = loop()
            seconds[loop].append(time.perf_counter() - started)
        loops.reverse()
    ratios = [theirs / mine for mine, theirs in zip(seconds[ours], seconds[tutorial], strict=True)]
    return [
        f"{1000 * median(seconds[ours]):.0f}",
        f"{1000 * median(seconds[tutorial]):.0f}",
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{losses[ours]:.3f}, {losses[tutorial]:.3f}",
    ]


@click.command(context_settings={"show_default": True})
@click.option("--pairs", default=10, type=click.IntRange(1, 1000), help="Timed epochs of each loop, for each net.")
def main(pairs: int) -> None:
    """Time both loops in turn on Adult, on one CPU thread."""
    torch.set_num_threads(1)
    table = read_table(ADULT)
    dataset = prepare(table, describe(table, DatasetOptions(label="income")))
    click.echo(f"{dataset.parts.train:,} training rows, torch {torch.__version__}\n")
    click.echo("| widths | Keirin, ms | tutorial, ms | ratio (range) | last loss: Keirin, tutorial |")
    click.echo("| --- " * 5 + "|")
    for setup in _setups(dataset, n_epochs=pairs + 1):
        figures = _figures(keirin_loop(setup), tutorial_loop(setup), pairs)
        click.echo(f"| {' | '.join([str(setup.definition.params['widths']), *figures])} |")


if __name__ == "__main__":
    main()
