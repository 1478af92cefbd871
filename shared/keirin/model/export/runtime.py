"""Opens a member as `Opener.open` does, but for ONNX Runtime to run."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from keirin.data.encoding.encoder import Encoder
from keirin.families.net import NetFamily
from keirin.model.export.exportable import check_installed, check_member
from keirin.model.manifest import Member
from keirin.model.members import Run
from keirin.nets.feeds import CPU, ArrayFeed
from keirin.plugins.definition import Params
from keirin.plugins.learner import Inputs, Predict
from keirin.targets import Target

if TYPE_CHECKING:
    from keirin.model.export.sessions import Session


def open_in_onnx_runtime(member: Member, weights: bytes, encoders: Sequence[Encoder], target: Target) -> list[Predict]:
    """For each fold, a function from encoded rows to predictions, on one thread."""
    check_member(member)
    check_installed()
    from keirin.model.export.tracing import family_of, params_of, traced_folds

    family = family_of(member)
    run = _run_on_table if family.takes == "table" else partial(_run_on_feed, family, params_of(member))
    folds = zip(traced_folds(member, weights, encoders), encoders, strict=True)
    return [Run(partial(run, traced.session), encoder.scaled(target)) for traced, encoder in folds]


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
