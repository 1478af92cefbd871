"""Trains and runs a head, a frozen backbone, or both together. A model's own file builds its backbone, with no hub."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keirin.backbones import BackboneFile
from keirin.backbones.heads import FineTuned, Head
from keirin.backbones.loading import fetch, loads
from keirin.data.encoding.raw_inputs import IMAGES
from keirin.learning.context import ChunkContext, MemberContext
from keirin.nets.devices import as_job_computes
from keirin.nets.feeds import ArrayFeed, Feed, ImageFeed, MakeFeed, images_per_batch
from keirin.nets.inference import open_net, run_net
from keirin.nets.training.learner import NetLearner
from keirin.plugins import Definition, Fold
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs, Predict


def open_features(name: str, resolution: int, context: ChunkContext) -> Predict:
    backbone = fetch(name, "image", resolution=resolution).to(context.device)
    return as_job_computes(partial(_features, backbone, on_step=context.on_step), context)


def head_learner(definition: Definition, fold: Fold, context: ChunkContext, key: str) -> NetLearner:
    build = partial(Head, definition.params, fold.train.inputs[key].shape[1], fold.shape.d_out)
    return NetLearner(definition, fold, context, build=build, feed=partial(_feed_of_features, key))


def open_head(params: Params, weights: Arrays, context: MemberContext, key: str) -> Predict:
    if key not in context.cache:
        context.cache[key] = stored_backbone(params, context).to(context.device)

    def feed(inputs: Inputs, device: torch.device) -> Feed:
        if key not in inputs:  # they are left among the inputs, for the other folds and members
            inputs[key] = _features(context.cache[key], inputs, on_step=context.on_step)
        return _feed_of_features(key, inputs, device)

    return open_net(partial(Head, params, context.cache[key].d_features, context.shape.d_out), weights, feed, context)


def open_fine_tuned(params: Params, weights: Arrays, context: MemberContext, feed: MakeFeed) -> Predict:
    backbone = stored_backbone(params, context)
    return open_net(partial(FineTuned, backbone, params, context.shape.d_out), weights, feed, context)


def _feed_of_features(key: str, inputs: Inputs, device: torch.device, *_: object) -> Feed:
    return ArrayFeed({"features": inputs[key]}, device)


def stored_backbone(params: Params, context: MemberContext) -> Any:
    content = context.files[BackboneFile(params["backbone"], "image", params["frozen"]).name]
    return loads(content, "image", with_weights=params["frozen"], resolution=params["resolution"])


def _features(backbone: Any, inputs: Inputs, *, on_step: Callable[[], None]) -> NDArray[np.float32]:
    device = next(backbone.parameters()).device
    n_rows = images_per_batch(backbone.resolution**2, device)
    return run_net(backbone, ImageFeed(inputs[IMAGES], device), rows_per_batch=n_rows, on_step=on_step)
