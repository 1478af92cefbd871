"""A family of gradient boosting, whose learner builds on `keirin.boosting`."""

from dataclasses import replace

from marshmallow import ValidationError

from keirin.families.base import BaseFamily
from keirin.plugins import Definition
from keirin.plugins.definition import DefinitionSpec

_GROWTH = 0.6  # the best number of rounds grows as this power of the rows


class BoostedFamily(BaseFamily):
    is_thread_safe = True
    why_no_onnx = "is a boosted forest"

    def check(self, definition: DefinitionSpec) -> None:
        super().check(definition)
        if definition.params.get("tweedie_power") and (loss := definition.training.loss) not in (None, "mse"):
            raise ValidationError({"params": {"tweedie_power": [f"It aims at the mean, so it cannot go with {loss}."]}})

    def for_more_rows(self, definition: Definition, n_raced: int, n_rows: int) -> Definition:
        n_rounds = round(definition.params["rounds_per_epoch"] * (n_rows / n_raced) ** _GROWTH)
        return replace(definition, params={**definition.params, "rounds_per_epoch": n_rounds})
