"""What is known of a dataset's split without opening its rows."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class SplitSizes:
    train: int  # in each fold
    validation: int  # in all folds together
    test: int  # 0 if the user gave the test part up
    folds: int
    validation_varies: bool  # whether the validation rows hold more than one label
    mean_bytes: float = 0.0  # of a training file, or of a cell of the first text column, up to the cap
    mean_lengths: dict[str, float] = field(default_factory=dict)  # likewise for each column of contents, in bytes
    n_inputs: int = 0  # a table's columns, once they are encoded
    label_skew: float = 0.0  # of a quantity of one sign: above 0 if its long tail points away from 0. Otherwise 0
    has_negative_label: bool = False  # these two are of a quantity, in any part
    has_zero_label: bool = False

    @property
    def n_learnt(self) -> int:
        """The rows that train or validate."""
        return self.validation + (self.train if self.folds == 1 else 0)
