"""Which rows make up the batch of each step."""

from collections.abc import Iterator

import torch
from torch import Tensor

from keirin_worker.training.seeds import derive_seed


class Batches:
    """An endless stream of shuffled passes over the rows, entered at any step.

    An epoch shorter than a pass is followed by the rest of that pass, so no row is left out.
    """

    def __init__(self, n_rows: int, batch_size: int, *, seed: int, device: torch.device) -> None:
        n_full, n_left = divmod(n_rows, batch_size)
        self._sizes = [batch_size] * n_full
        if n_left == 1 and n_full:
            self._sizes[-1] += 1  # batch norm cannot train on one row, so it joins the batch before
        elif n_left:
            self._sizes.append(n_left)
        self._n_rows, self._seed, self._device = n_rows, seed, device
        self.steps_per_pass = len(self._sizes)

    def between(self, start: int, stop: int) -> Iterator[Tensor]:
        """The row indices of steps `start` to `stop` - 1."""
        while start < stop:
            n_pass, offset = divmod(start, self.steps_per_pass)
            generator = torch.Generator().manual_seed(derive_seed(self._seed, "pass", n_pass))
            shuffled = torch.randperm(self._n_rows, generator=generator).to(self._device)
            batches = shuffled.split(self._sizes)[offset : offset + stop - start]
            yield from batches
            start += len(batches)
