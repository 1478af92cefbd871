"""What of a fold stays on a slot's device between chunks, for all nets to share."""

from functools import cached_property
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from keirin.data.encoding.raw_inputs import IMAGES
from keirin.nets.feeds import Feed, MakeFeed
from keirin.plugins import Fold, TableShape

_SHARE_OF_A_GPU = 0.25  # of its free memory, that images may take. More of them are read from disk a batch at a time

_held_images = WeakValueDictionary[int, Tensor]()  # by the id of the array, which all folds of a dataset share


class ResidentFold:
    def __init__(self, fold: Fold, device: torch.device) -> None:
        self.targets = torch.tensor(fold.target.encode(fold.train.labels), device=device)
        self._device, self._images = device, fold.train.inputs.get(IMAGES)
        self._of_table: list[Feed] = []

    @staticmethod
    def of(fold: Fold, device: torch.device) -> "ResidentFold":
        if device not in fold.cache:
            fold.cache[device] = ResidentFold(fold, device)
        resident: ResidentFold = fold.cache[device]
        return resident

    def feeds(self, fold: Fold, feed: MakeFeed) -> list[Feed]:
        """Of the train part and the validation part. Only a table's are kept: the others follow the params."""
        made = (feed(part.inputs, self._device, lambda: self._held) for part in (fold.train, fold.validation))
        if not isinstance(fold.shape, TableShape):
            return list(made)
        self._of_table = self._of_table or list(made)
        return self._of_table

    @cached_property
    def _held(self) -> Tensor | None:
        if self._images is None or self._device.type != "cuda":
            return None
        pixels = self._images.pixels
        held = _held_images.get(id(pixels))
        if held is None and pixels.nbytes <= _SHARE_OF_A_GPU * torch.cuda.mem_get_info(self._device)[0]:
            held = torch.empty(pixels.shape, dtype=torch.uint8, device=self._device)
            for start in range(0, len(pixels), step := max(2**26 // pixels[0].nbytes, 1)):
                held[start : start + step] = torch.tensor(pixels[start : start + step])
            _held_images[id(pixels)] = held
        return held
