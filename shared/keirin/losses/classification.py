"""Losses over a logit per class."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


class CrossEntropy:
    tasks = ("binary", "multiclass")

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, targets, reduction="none")


class SmoothedCrossEntropy:
    """A tenth of each label is spread over all classes, which tends to help accuracy and to harm calibration."""

    tasks = ("binary", "multiclass")

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, targets, reduction="none", label_smoothing=0.1)


class Focal:
    """Cross-entropy times (1 - p)², which mutes the rows already learnt (Lin et al., 2017)."""

    tasks = ("binary", "multiclass")

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        log_p = outputs.log_softmax(dim=1).gather(1, targets[:, None])
        return -(log_p.expm1().square() * log_p)[:, 0]
