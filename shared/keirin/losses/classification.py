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


class BinaryCrossEntropy:
    """The mean over a row's labels, each of which is there or not."""

    tasks = ("multilabel",)

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs, targets, reduction="none").mean(dim=1)


class SquaredHinge:
    """That of a support vector machine, for each class against the rest."""

    tasks = ("binary", "multiclass", "multilabel")

    def compute(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import one_hot

        is_member = targets if targets.ndim == 2 else one_hot(targets, outputs.shape[1])
        return (1 - (2 * is_member - 1) * outputs).relu().square().mean(dim=1)
