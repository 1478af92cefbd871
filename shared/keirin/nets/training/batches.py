"""Which rows make up the batch of each step."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from keirin.learning.seeds import derive_seed

_BATCHES_PER_POOL = 16  # sorting all rows at once would give the same batches in every pass


class Batches:
    """An endless stream of shuffled passes over the rows, entered at any step.

    An epoch shorter than a pass is followed by the rest of that pass, so no row is left out.
    """

    def __init__(
        self,
        n_rows: int,
        batch_size: int,
        *,
        seed: int,
        device: torch.device,
        among: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> None:
        """With `among`, the rows are the `n_rows` that it lists. With `lengths`, a batch holds rows of like length."""
        self._lengths, self._pool = lengths, _BATCHES_PER_POOL * batch_size
        n_full, n_left = divmod(n_rows, batch_size)
        self._sizes = [batch_size] * n_full
        if n_left == 1 and n_full:
            self._sizes[-1] += 1  # batch norm cannot train on one row, so it joins the batch before
        elif n_left:
            self._sizes.append(n_left)
        self._n_rows, self._seed, self._device, self._among = n_rows, seed, device, among
        self.steps_per_pass, self.usual_size = len(self._sizes), self._sizes[0]

    def between(self, start: int, stop: int) -> Iterator[Tensor]:
        """The row indices of steps `start` to `stop` - 1."""
        while start < stop:
            n_pass, offset = divmod(start, self.steps_per_pass)
            generator = torch.Generator().manual_seed(derive_seed(self._seed, "pass", n_pass))
            shuffled = torch.randperm(self._n_rows, generator=generator)
            shuffled = shuffled if self._among is None else self._among[shuffled]
            order: Sequence[int] = range(self.steps_per_pass)
            if self._lengths is not None:
                pools = shuffled.split(self._pool)
                shuffled = torch.cat([pool[self._lengths[pool].argsort(stable=True)] for pool in pools])
                order = torch.randperm(self.steps_per_pass, generator=generator).tolist()
            batches, order = shuffled.to(self._device).split(self._sizes), order[offset : offset + stop - start]
            yield from (batches[place] for place in order)
            start += len(order)


def shard_rows(n_rows: int, *, shard: int, n_shards: int, seed: int) -> Tensor:
    """The rows of one shard, counted from 1. The shards' sizes are those of `shard_sizes`."""
    generator = torch.Generator().manual_seed(derive_seed(seed, "shards"))
    return torch.randperm(n_rows, generator=generator)[shard - 1 :: n_shards]


def shard_sizes(n_rows: int, n_shards: int) -> list[int]:
    return [len(range(first, n_rows, n_shards)) for first in range(n_shards)]
