"""The families: a folder for each built-in one. The rest of Keirin reaches any family through `load_family`.

A family's module needs no torch, since the API and the scheduler load it too.
"""

from keirin import registry
from keirin.errors import InputError
from keirin.families.base import BaseFamily
from keirin.families.net import NetFamily

# A plugin's other members are its own business, whatever they are called.
_OF_ANY = ("schema", "space", "training")
_OF_NETS = (*_OF_ANY, "takes", "settle", "n_parameters", "build")
_OF_LEARNERS = (*_OF_ANY, "tasks", "losses", "learner", "open")


def load_family(name: str) -> BaseFamily:
    """With every member: a plugin inherits nothing, so its own are laid over the defaults."""
    plugin: object = registry.families.create(name)
    if isinstance(plugin, BaseFamily):
        return plugin
    family, members = (NetFamily(), _OF_NETS) if hasattr(plugin, "build") else (BaseFamily(), _OF_LEARNERS)
    if not family.is_net:
        if not (hasattr(plugin, "learner") and hasattr(plugin, "open")) or getattr(plugin, "takes", "table") != "table":
            raise InputError(f"The family {name} must have `build`, or take a table and have `learner` and `open`.")
        own_keys = set(getattr(plugin, "training_keys", ())) - {"shards", "devices"}
        family.training_keys = (*BaseFamily.training_keys, *sorted(own_keys))
    vars(family).update({member: getattr(plugin, member) for member in members if hasattr(plugin, member)})
    family.space = dict(family.space)  # it is stored with a plan
    return family
