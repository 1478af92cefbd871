"""Opens the members that are nets. A pretrained one is built from the model's own files, and so needs no hub."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from keirin import tensorfile
from keirin.data.encoded import Inputs
from keirin.data.encoder import Encoder
from keirin.data.samples import IMAGES
from keirin.families import pretrained, traits
from keirin.nets.feeds import ArrayFeed, ImageFeed, feed_of, images_per_batch
from keirin.nets.inference import build_net, load_weights, run_net, to_arrays
from keirin.tensorfile import Arrays

if TYPE_CHECKING:
    from keirin.families.pretrained.backbone import Backbone
    from keirin.model.members import Run


def backbone_file(params: Mapping[str, Any], *, with_weights: bool) -> bytes:
    """A fine-tuned member has weights of its own, so only frozen ones need the backbone's."""
    from keirin.families.pretrained.backbone import fetch

    backbone = fetch(params["backbone"], params["resolution"])
    arrays = to_arrays(backbone.state_dict()) if with_weights else {}
    return tensorfile.dumps("backbone", arrays, description=backbone.description)


def features_of(backbone: "Backbone", feed: ImageFeed, on_step: Callable[[], None]) -> NDArray[np.float32]:
    n_rows = images_per_batch(backbone.resolution**2, next(backbone.parameters()).device)
    return run_net(backbone, feed, rows_per_batch=n_rows, on_step=on_step)


class NetOpener:
    def __init__(self, files: Mapping[str, bytes], device: str, on_step: Callable[[], None]) -> None:
        self._files, self._device, self._on_step = files, torch.device(device), on_step
        self._frozen: dict[str, Backbone] = {}

    def open(self, member: Mapping[str, Any], encoder: Encoder, arrays: Arrays) -> "Run":
        family, params = member["family"], member["params"]
        with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's stream must not move
            if family == pretrained.NAME:
                net = self._pretrained(member, encoder.n_classes)
            else:
                net = build_net(family, params, encoder.shape_for(traits.takes(family)))
        load_weights(net, arrays)
        net.to(self._device)
        if traits.is_frozen(family, params):
            return lambda inputs: run_net(net, self._features(traits.features_key(params), inputs))
        return lambda inputs: run_net(net, feed_of(family, params, inputs, self._device), on_step=self._on_step)

    def _pretrained(self, member: Mapping[str, Any], d_out: int) -> nn.Module:
        from keirin.families.pretrained.backbone import rebuild
        from keirin.families.pretrained.net import FineTuned, Head

        params, key = member["params"], traits.features_key(member["params"])
        if not params["frozen"] or key not in self._frozen:
            arrays, header = tensorfile.loads("backbone", self._files[member["backbone"]])
            backbone = rebuild(header["description"], params["resolution"])
            if not params["frozen"]:
                return FineTuned(backbone, params, d_out)
            load_weights(backbone, arrays)
            self._frozen[key] = backbone.to(self._device)
        return Head(params, self._frozen[key].d_features, d_out)

    def _features(self, key: str, inputs: Inputs) -> ArrayFeed:
        """They are left among the inputs, for the other folds and members."""
        if key not in inputs:
            inputs[key] = features_of(self._frozen[key], ImageFeed(inputs[IMAGES], self._device), self._on_step)
        return ArrayFeed({"features": inputs[key]}, self._device)
