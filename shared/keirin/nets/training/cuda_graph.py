"""A CUDA graph: the kernels that some functions launch, recorded once, and then launched again by a single call."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")


class CudaGraph:
    """The functions are its branches. Each has its own stream, so they run side by side, and its own random numbers."""

    def __init__(self, device: torch.device, n_branches: int) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._streams = [_stream(device, branch) for branch in range(n_branches)]
        self._generators = [torch.Generator(device) for _ in range(n_branches)]
        self._default = torch.cuda.default_generators[self._streams[0].device.index]

    def seed(self, seeds: Sequence[int]) -> None:
        for generator, seed in zip(self._generators, seeds, strict=True):
            generator.manual_seed(seed)

    def run(self, branches: Sequence[Callable[[], T]]) -> list[T]:
        trunk, usual, results = torch.cuda.current_stream(), self._default.graphsafe_get_state(), []
        try:
            for branch, stream, generator in zip(branches, self._streams, self._generators, strict=True):
                stream.wait_stream(trunk)
                self._default.graphsafe_set_state(generator)
                with torch.cuda.stream(stream):
                    results.append(branch())
        finally:
            self._default.graphsafe_set_state(usual)
            for stream in self._streams:
                trunk.wait_stream(stream)
        return results

    def capture(self, branches: Sequence[Callable[[], T]]) -> list[T]:
        """Nothing is computed yet. Each `replay` fills the tensors that the branches return here."""
        if torch.__version__ < "2.14":  # later releases find the generators themselves, and warn of this call
            for generator in self._generators:
                self._graph.register_generator_state(generator)
        usual = torch.cuda.stream(torch.cuda.current_stream())  # a failed capture would not return to it
        with usual, torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            return self.run(branches)

    def replay(self) -> None:
        self._graph.replay()


@cache  # since cuBLAS keeps a workspace for every stream that it has seen
def _stream(device: torch.device, _: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
