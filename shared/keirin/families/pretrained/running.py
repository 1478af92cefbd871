"""Trains and runs a head, a frozen backbone, or both together. A model's own file builds its backbone, with no hub."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.raw_inputs import IMAGES
from keirin.families.pretrained.backbone import Backbone, fetch, rebuild
from keirin.families.pretrained.net import FineTuned, Head
from keirin.learning.context import ChunkContext, MemberContext
from keirin.nets.devices import can_autocast
from keirin.nets.feeds import ArrayFeed, Feed, ImageFeed, MakeFeed, images_per_batch
from keirin.nets.inference import load_weights, open_net, run_net, to_arrays
from keirin.nets.training.learner import NetLearner
from keirin.plugins import Definition, Fold
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs, Predict


def backbone_file(params: Params) -> bytes:
    """A fine-tuned member has weights of its own, so only frozen ones need the backbone's."""
    backbone = fetch(params["backbone"], params["resolution"])
    arrays = to_arrays(backbone.state_dict()) if params["frozen"] else {}
    return tensorfile.dumps("backbone", arrays, description=backbone.description)


def open_features(name: str, resolution: int, context: ChunkContext) -> Predict:
    torch.set_num_threads(context.threads)
    device = torch.device(context.device)
    autocast = torch.autocast(device.type, torch.bfloat16, context.precision == "bf16" and can_autocast(device))
    features: Predict = autocast(partial(_features, fetch(name, resolution).to(device), on_step=context.on_step))
    return features


def head_learner(definition: Definition, fold: Fold, context: ChunkContext, key: str) -> NetLearner:
    build = partial(Head, definition.params, fold.train.inputs[key].shape[1], fold.shape.d_out)
    return NetLearner(definition, fold, context, build=build, feed=partial(_feed_of_features, key))


def open_head(params: Params, weights: Arrays, context: MemberContext, key: str) -> Predict:
    if key not in context.cache:
        backbone, arrays = _stored_backbone(params, context)
        load_weights(backbone, arrays)
        context.cache[key] = backbone.to(context.device)

    def feed(inputs: Inputs, device: torch.device) -> Feed:
        if key not in inputs:  # they are left among the inputs, for the other folds and members
            inputs[key] = _features(context.cache[key], inputs, on_step=context.on_step)
        return _feed_of_features(key, inputs, device)

    return open_net(partial(Head, params, context.cache[key].d_features, context.shape.d_out), weights, feed, context)


def open_fine_tuned(params: Params, weights: Arrays, context: MemberContext, feed: MakeFeed) -> Predict:
    backbone, _ = _stored_backbone(params, context)
    return open_net(partial(FineTuned, backbone, params, context.shape.d_out), weights, feed, context)


def _feed_of_features(key: str, inputs: Inputs, device: torch.device, *_: object) -> Feed:
    return ArrayFeed({"features": inputs[key]}, device)


def _stored_backbone(params: Params, context: MemberContext) -> tuple[Backbone, Arrays]:
    arrays, header = tensorfile.loads("backbone", context.backbone or b"")
    return rebuild(header["description"], params["resolution"]), arrays


def _features(backbone: Backbone, inputs: Inputs, *, on_step: Callable[[], None]) -> NDArray[np.float32]:
    device = next(backbone.parameters()).device
    n_rows = images_per_batch(backbone.resolution**2, device)
    return run_net(backbone, ImageFeed(inputs[IMAGES], device), rows_per_batch=n_rows, on_step=on_step)
