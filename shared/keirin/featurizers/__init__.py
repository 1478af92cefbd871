"""Frozen encoders, which turn texts, images or sounds into numbers once for a job. This module needs no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from keirin.backbones import BackboneFile
from keirin.data.encoding.raw_inputs import input_key
from keirin.data.profile import ContentKind
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins.learner import Predict

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOST_PIECES = 256
_ROWS_PER_PIECE = {"text": 512, "image": 128, "audio": 128}  # some seconds of one core, through a backbone
_SUMMARIES_PER_PIECE = 4096


class Featurizer(Protocol):
    @property
    def key(self) -> str:
        """Definitions with the same key share their features, and their learners find them under it."""

    @property
    def source(self) -> str:
        """The input that it reads."""

    def n_pieces(self, n_rows: int) -> int:
        """Each is a task. It follows the data alone, since a row's last bits may differ from batch to batch."""

    def open(self, context: ChunkContext) -> Predict: ...


@dataclass(frozen=True)
class ColumnFeaturizer:
    """Of a table's column or, if that is "", of a folder's files. Without a backbone it takes plain summaries."""

    column: str
    kind: ContentKind
    backbone: str | None

    @property
    def key(self) -> str:
        return f"{self.backbone or 'summaries'} for {self.column or 'the files'}"

    @property
    def source(self) -> str:
        return input_key(self.kind, self.column)

    @property
    def file(self) -> BackboneFile | None:
        return BackboneFile(self.backbone, self.kind, is_frozen=True) if self.backbone else None

    def embedding_width(self, n_features: int) -> int:
        """How many of its first features say how alike two cells are. A text's others pick out single words."""
        return n_features // 2 if self.kind == "text" else n_features

    def n_pieces(self, n_rows: int) -> int:
        return min(-(-n_rows // (_ROWS_PER_PIECE[self.kind] if self.backbone else _SUMMARIES_PER_PIECE)), MOST_PIECES)

    def open(self, context: ChunkContext) -> Predict:
        from keirin.featurizers.running import for_training

        return for_training(self, context)


def open_stored(featurizers: Sequence[ColumnFeaturizer], context: MemberContext) -> "list[Callable[..., NDArray[Any]]]":
    """As a model holds them. All its folds and members share each one, and what that has computed."""
    from keirin.featurizers.running import Remembering, for_model

    for one in featurizers:
        if one not in context.cache:
            context.cache[one] = Remembering(one.source, for_model(one, context))
    return [context.cache[one] for one in featurizers]
