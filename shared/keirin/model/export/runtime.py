"""Opens a member as `Opener.open` does, but for ONNX Runtime to run."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from keirin.data.encoding.encoder import Encoder
from keirin.errors import InputError
from keirin.families import load_family
from keirin.families.net import NetFamily
from keirin.model.export.exportable import check_installed, check_member, title
from keirin.model.manifest import Member
from keirin.model.members import Run, weights_by_fold
from keirin.nets.feeds import CPU, ArrayFeed
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs, Predict
from keirin.targets import Target

if TYPE_CHECKING:
    from keirin.learning.onnx_session import Session

# By what a family takes: each argument's type and number of axes.
_ARGUMENTS: dict[str, dict[str, tuple[str, int]]] = {
    "table": {"numeric": ("float32", 2), "categorical": ("int64", 2)},
    "images": {"images": ("float32", 4)},
    "bytes": {"content": ("int64", 2), "lengths": ("int64", 1)},
}


def open_in_onnx_runtime(member: Member, weights: bytes, encoders: Sequence[Encoder], target: Target) -> list[Predict]:
    """For each fold, a function from encoded rows to predictions, on one thread."""
    check_member(member)
    if member.backbone:
        raise InputError(f"{title(member)} has a backbone, which only the runtime torch evaluates.")
    check_installed()
    from keirin.model.export.member_nodes import settled

    family, member, run = load_family(member.family), settled(member), _run_on_table
    if isinstance(family, NetFamily) and family.takes != "table":
        run = partial(_run_on_feed, family, member.params)
    return [
        Run(partial(run, _session(member, family.takes, arrays, encoder, target)), encoder.scaled(target))
        for encoder, arrays in zip(encoders, weights_by_fold(weights), strict=True)
    ]


def _session(member: Member, takes: str, weights: Arrays, encoder: Encoder, target: Target) -> "Session":
    from keirin.learning.onnx_graph import N_ROWS, Graph
    from keirin.learning.onnx_session import Session
    from keirin.model.export.member_nodes import add_fold

    graph = Graph()
    inputs = {
        name: graph.input(name, dtype, [N_ROWS, *(f"{name}_{axis}" for axis in range(1, n_axes))])
        for name, (dtype, n_axes) in _ARGUMENTS[takes].items()
    }
    outputs = add_fold(graph, member, weights, encoder, inputs, target)
    graph.output("outputs", outputs, np.float32, [N_ROWS, target.d_out])
    return Session(graph.serialised({}))


def _run_on_table(session: "Session", inputs: Inputs) -> NDArray[np.float32]:
    """In the feed's batches, but not through it: for one row, its tensors would cost more than a small net does."""
    numeric, categorical, step = inputs["numeric"], inputs["categorical"], ArrayFeed.rows_per_batch
    if len(numeric) <= step:
        return session(inputs)
    batches = (slice(start, start + step) for start in range(0, len(numeric), step))
    return np.concatenate([session({"numeric": numeric[rows], "categorical": categorical[rows]}) for rows in batches])


def _run_on_feed(family: NetFamily, params: Params, session: "Session", inputs: Inputs) -> NDArray[np.float32]:
    feed = family.feed(params, inputs, CPU)
    order = np.arange(feed.n_rows) if feed.lengths is None else np.argsort(feed.lengths, kind="stable")
    batches = map(feed.take, torch.from_numpy(order).split(feed.rows_per_batch))
    outputs = np.concatenate([session({name: tensor.numpy() for name, tensor in batch.items()}) for batch in batches])
    return outputs if feed.lengths is None else outputs[np.argsort(order)]
