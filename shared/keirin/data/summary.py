"""What is known of a dataset's split without opening its rows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Parts:
    train: int
    validation: int
    test: int
    validation_varies: bool  # whether the validation rows hold more than one label
