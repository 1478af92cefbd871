"""Opens a member as `Opener.open` does, but for ONNX Runtime to run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from keirin.data.encoded import Inputs
from keirin.data.encoder import Encoder
from keirin.families import traits
from keirin.model.export.exportable import check_installed, check_member
from keirin.model.members import Run
from keirin.nets.feeds import CPU, ArrayFeed, feed_of

if TYPE_CHECKING:
    from keirin.model.export.sessions import Session


def open_in_onnx_runtime(member: Mapping[str, Any], weights: bytes, encoders: Sequence[Encoder]) -> list[Run]:
    """For each fold, a function from encoded rows to the net's outputs (n_rows, d_out), on one thread."""
    check_member(member)
    check_installed()
    from keirin.model.export.tracing import params_of, traced_folds

    sessions = [traced.session for traced in traced_folds(member, weights, encoders)]
    if traits.takes(member["family"]) == "table":
        return [partial(_run_on_table, session) for session in sessions]
    return [partial(_run_on_feed, session, member["family"], params_of(member)) for session in sessions]


def _run_on_table(session: "Session", inputs: Inputs) -> NDArray[np.float32]:
    """In the feed's batches, but not through it: for one row, its tensors would cost more than a small net does."""
    numeric, categorical, step = inputs["numeric"], inputs["categorical"], ArrayFeed.rows_per_batch
    if len(numeric) <= step:
        return session(inputs)
    batches = (slice(start, start + step) for start in range(0, len(numeric), step))
    return np.concatenate([session({"numeric": numeric[rows], "categorical": categorical[rows]}) for rows in batches])


def _run_on_feed(session: "Session", family: str, params: Mapping[str, Any], inputs: Inputs) -> NDArray[np.float32]:
    feed = feed_of(family, params, inputs, CPU)
    order = np.arange(feed.n_rows) if feed.lengths is None else np.argsort(feed.lengths, kind="stable")
    batches = map(feed.take, torch.from_numpy(order).split(feed.rows_per_batch))
    outputs = np.concatenate([session({name: tensor.numpy() for name, tensor in batch.items()}) for batch in batches])
    return outputs if feed.lengths is None else outputs[np.argsort(order)]
