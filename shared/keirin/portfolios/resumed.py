"""The portfolio of a job that starts from an earlier model: its main member, at a brisk rate and at a gentle one."""

from dataclasses import replace

from keirin.families import load_family
from keirin.families.staged import Staged
from keirin.plugins import ImageShape
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.effort import Effort
from keirin.portfolios.images import cost_of_row

_RATES = {"brisk": 0.5, "gentle": 0.1}  # of the family's own
_PASSES = 9


def portfolio(member: DefinitionSpec, effort: Effort, shape: ImageShape | None) -> list[DefinitionSpec]:
    family, batch_size = load_family(member.family), effort.batch_size(member.training.batch_size)
    n_rows = float(_PASSES * effort.epoch_rows(batch_size))
    if shape and isinstance(family, Staged):
        n_rows = min(n_rows, effort.most_multiplications / cost_of_row(family, member.params, shape, batch_size))
    training = replace(member.training, **effort.pace(n_rows, batch_size))
    return [
        replace(
            member, name=name, heat=name, starts_from=member.name, training=replace(training, lr=rate * training.lr)
        )
        for name, rate in _RATES.items()
    ]
