"""A CUDA graph's stand-in for the CPU. A replay runs no Python of the nets: only the recorded kernels, in place."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

READS_ON_THE_HOST = (torch.ops.aten._local_scalar_dense, torch.ops.aten.nonzero, torch.ops.aten.lift_fresh)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, kernel, _, arguments=(), options=None):
        assert kernel.overloadpacket not in READS_ON_THE_HOST, f"CUDA cannot capture {kernel}"
        given = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)]
        self.overwritten += [(tensor.data, tensor.clone()) for tensor in given]
        result = kernel(*arguments, **options or {})
        if not (kernel.is_view or torch.Tag.inplace_view in kernel.tags):
            self.calls.append((kernel, *map(aliases, (arguments, options or {}, result))))
        return result


def aliases(tree):
    """They hold the memory, and leave the tensors themselves to autograd, which takes over those that only it has."""
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.data, tree)


class RecordedGraph:
    n_replays = 0

    def __init__(self, device, n_branches):
        self.seed([0] * n_branches)

    def seed(self, seeds):
        self._states = [torch.Generator().manual_seed(seed).get_state() for seed in seeds]

    def run(self, branches):
        results = []
        for number, branch in enumerate(branches):
            torch.set_rng_state(self._states[number])
            results.append(branch())
            self._states[number] = torch.get_rng_state()
        return results

    def capture(self, branches):
        self._recorders, results = [Recorder() for _ in branches], []
        for recorder, branch in zip(self._recorders, branches, strict=True):
            with recorder:
                results.append(branch())
            for tensor, before in reversed(recorder.overwritten):  # a capture computes nothing
                if 0 not in tensor.stride():
                    tensor.copy_(before)
        return results

    def replay(self):
        RecordedGraph.n_replays += 1
        self.run([lambda calls=recorder.calls: call_again(calls) for recorder in self._recorders])


@torch.no_grad()
def call_again(calls):
    for kernel, arguments, options, kept in calls:
        for old, new in zip(tree_leaves(kept), tree_leaves(kernel(*arguments, **options)), strict=True):
            if torch.is_tensor(old):
                old.copy_(new)
