"""Runs a column's featurizer. An empty cell gets zeros, unless it is a text."""

import hashlib
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoding.raw_inputs import Contents
from keirin.featurizers import ColumnFeaturizer, summaries
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins.learner import Inputs, Predict

Features = NDArray[np.float32]

_MOST_REMEMBERED = 8192  # rows


class Remembering:
    """Folds, members, reasons and importance all ask for the same cells again, and a backbone is slow."""

    def __init__(self, source: str, run: Predict) -> None:
        self._source, self._run, self._lock = source, run, threading.Lock()
        self._known: dict[bytes, Features] = {}

    def __call__(self, inputs: Inputs) -> Features:
        given: Contents = inputs[self._source]
        _, firsts, places = np.unique(given.rows, return_index=True, return_inverse=True)
        digests = [hashlib.blake2b(cell, digest_size=16).digest() for cell in given.take(firsts)]
        with self._lock:
            found = {digest: self._known[digest] for digest in digests if digest in self._known}
            new = {digest: row for digest, row in zip(digests, firsts, strict=True) if digest not in found}
            if new or not digests:
                computed = self._run({self._source: given.take(np.array(list(new.values()), np.int64))})
                if not digests:
                    return computed
                found |= zip(new, computed, strict=True)
            self._known = found | (self._known if len(self._known) < _MOST_REMEMBERED else {})
        return np.stack([found[digest] for digest in digests])[places]


def for_training(featurizer: ColumnFeaturizer, context: ChunkContext) -> Predict:
    if featurizer.backbone is None:
        return partial(_summarised, featurizer, context.on_step)
    from keirin.backbones.loading import fetch
    from keirin.nets.devices import as_job_computes

    backbone = fetch(featurizer.backbone, featurizer.kind).to(context.device)
    return as_job_computes(partial(_encoded, featurizer, backbone, context.on_step), context)


def for_model(featurizer: ColumnFeaturizer, context: MemberContext) -> Predict:
    if (file := featurizer.file) is None:
        return partial(_summarised, featurizer, context.on_step)
    from keirin.backbones.loading import loads

    backbone = loads(context.files[file.name], featurizer.kind, with_weights=True).to(context.device)
    return partial(_encoded, featurizer, backbone, context.on_step)


def _summarised(featurizer: ColumnFeaturizer, on_step: Callable[[], None], inputs: Inputs) -> Features:
    summarise, width = summaries.BY_KIND[featurizer.kind]
    features = np.zeros((len(inputs[featurizer.source]), width), np.float32)
    for row, cell in enumerate(inputs[featurizer.source]):
        on_step()
        features[row] = summarise(np.frombuffer(cell, np.uint8)) if cell else 0
    return features


def _encoded(featurizer: ColumnFeaturizer, backbone: Any, on_step: Callable[[], None], inputs: Inputs) -> Features:
    from keirin.data.encoding.raw_inputs import Images
    from keirin.nets.feeds import ByteFeed, Feed, ImageFeed, images_per_batch
    from keirin.nets.inference import run_net

    given: Contents = inputs[featurizer.source]
    device, features = next(backbone.parameters()).device, np.zeros((len(given), backbone.d_features), np.float32)
    if not len(filled := np.flatnonzero(given.lengths() + (featurizer.kind == "text"))):
        return features
    longest = int(given.lengths().max())
    feed: Feed = ByteFeed(given.take(filled), longest, device)
    if featurizer.kind == "image":  # all are of one size, so their bytes can be seen as one array
        pixels = given.data.reshape(-1, side := math.isqrt(longest // 3), side, 3)
        feed = ImageFeed(Images(pixels, given.offsets[given.rows[filled]] // longest), device)
    n_at_once = images_per_batch(backbone.resolution**2, device) if featurizer.kind == "image" else None
    features[filled] = run_net(
        backbone, feed, rows_per_batch=n_at_once or min(feed.rows_per_batch, 32), on_step=on_step
    )
    return features
