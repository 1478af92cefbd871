"""The families: a folder for each built-in one. The rest of Keirin reaches any family through `load_family`.

A family's module needs no torch, since the API and the scheduler load it too.
"""

from keirin import registry
from keirin.errors import InputError
from keirin.families.base import BaseFamily
from keirin.families.net import NetFamily

_PUBLIC = ("schema", "takes", "tasks", "space", "training", "settle", "n_parameters", "build", "learner", "open")


def load_family(name: str) -> BaseFamily:
    """With every member: a plugin inherits nothing, so its own are laid over the defaults."""
    plugin: object = registry.families.create(name)
    if isinstance(plugin, BaseFamily):
        return plugin
    if not hasattr(plugin, "build") and not (hasattr(plugin, "learner") and hasattr(plugin, "open")):
        raise InputError(f"The family {name} must have `build`, or both `learner` and `open`.")
    family = NetFamily() if hasattr(plugin, "build") else BaseFamily()
    if hasattr(plugin, "learner"):
        own_keys = set(getattr(plugin, "training_keys", ())) - {"shards", "devices"}
        family.training_keys = (*BaseFamily.training_keys, *sorted(own_keys))
        family.losses = getattr(plugin, "losses", BaseFamily.losses)
        family.is_net, family.space = False, {}
    if hasattr(plugin, "open"):
        family.why_no_onnx = BaseFamily.why_no_onnx
    vars(family).update({member: getattr(plugin, member) for member in _PUBLIC if hasattr(plugin, member)})
    return family
