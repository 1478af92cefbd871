"""Measures a net before it trains, on a CPU: what it would cost as a model, and how promising it is."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from keirin import registry
from keirin.data.encoding.raw_inputs import first_rows
from keirin.learning.context import ChunkContext
from keirin.learning.latency import latency
from keirin.learning.seeds import derive_seed
from keirin.nets.feeds import CPU, Feed, MakeFeed
from keirin.plugins import Fold

_ROWS_FOR_A_SCORE = 64


def measure_net(name: str, build: Callable[[], nn.Module], feed: MakeFeed, fold: Fold, context: ChunkContext) -> float:
    net = _new(build, context).eval()
    if name == "parameters":
        return sum(parameter.numel() for parameter in net.parameters())
    if name == "size":
        return int(sum(tensor.nbytes for tensor in net.state_dict().values()))
    row = _whole(feed(first_rows(fold.validation.inputs, 1), CPU))
    with torch.no_grad():
        if name == "latency":
            return latency(lambda: net(**row))
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            net(**row)
    return int(counter.get_total_flops())


def score_net(
    name: str, build: Callable[[], nn.Module], feed: MakeFeed, fold: Fold, context: ChunkContext, *, loss: str
) -> float:
    inputs = _whole(feed(first_rows(fold.train.inputs, _ROWS_FOR_A_SCORE), CPU))
    targets = torch.tensor(fold.target.encode(fold.train.labels[:_ROWS_FOR_A_SCORE]))

    def mean_loss(outputs: Tensor) -> Tensor:
        of_members = outputs.mean(dim=0) if outputs.ndim == 3 else outputs
        return registry.losses.create(loss).compute(of_members, targets).mean()

    return float(registry.scores.create(name).compute(_new(build, context), inputs, mean_loss))


def _new(build: Callable[[], nn.Module], context: ChunkContext) -> nn.Module:
    torch.set_num_threads(1)
    torch.default_generator.manual_seed(derive_seed(context.job_seed, "untrained"))
    return build()


def _whole(feed: Feed) -> dict[str, Tensor]:
    return feed.take(torch.arange(feed.n_rows))
