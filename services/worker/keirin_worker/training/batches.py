"""Which rows make up the batch of each step."""

from collections.abc import Iterator

import torch
from torch import Tensor

from keirin_worker.training.seeds import derive_seed


class Batches:
    """An endless stream of shuffled passes over the rows, entered at any step.

    An epoch shorter than a pass is followed by the rest of that pass, so no row is left out.
    """

    def __init__(
        self, n_rows: int, batch_size: int, *, seed: int, device: torch.device, among: Tensor | None = None
    ) -> None:
        """With `among`, the rows are the `n_rows` that it lists."""
        n_full, n_left = divmod(n_rows, batch_size)
        self._sizes = [batch_size] * n_full
        if n_left == 1 and n_full:
            self._sizes[-1] += 1  # batch norm cannot train on one row, so it joins the batch before
        elif n_left:
            self._sizes.append(n_left)
        self._n_rows, self._seed, self._device, self._among = n_rows, seed, device, among
        self.steps_per_pass = len(self._sizes)

    def between(self, start: int, stop: int) -> Iterator[Tensor]:
        """The row indices of steps `start` to `stop` - 1."""
        while start < stop:
            n_pass, offset = divmod(start, self.steps_per_pass)
            generator = torch.Generator().manual_seed(derive_seed(self._seed, "pass", n_pass))
            shuffled = torch.randperm(self._n_rows, generator=generator)
            shuffled = (shuffled if self._among is None else self._among[shuffled]).to(self._device)
            batches = shuffled.split(self._sizes)[offset : offset + stop - start]
            yield from batches
            start += len(batches)


def shard_rows(n_rows: int, *, shard: int, n_shards: int, seed: int) -> Tensor:
    """The rows of one shard, counted from 1. The shards' sizes are those of `shard_sizes`."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "shards"))
    return torch.randperm(n_rows, generator=generator)[shard - 1 :: n_shards]


def shard_sizes(n_rows: int, n_shards: int) -> list[int]:
    return [len(range(first, n_rows, n_shards)) for first in range(n_shards)]
