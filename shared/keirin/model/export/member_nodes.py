"""Has a member's family add one fold to a graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from keirin.data.encoding.encoder import Encoder
from keirin.errors import InputError, UnavailableError
from keirin.families import load_family
from keirin.learning.context import MemberContext
from keirin.learning.onnx_graph import Graph
from keirin.model.export.exportable import title
from keirin.model.manifest import Member
from keirin.plugins.learner import Arrays
from keirin.targets import Target


def settled(member: Member) -> Member:
    """With the defaults of the params that its release lacked."""
    return replace(member, params=dict(load_family(member.family).schema().load(member.params)))


def add_fold(
    graph: Graph,
    member: Member,
    weights: Arrays,
    encoder: Encoder,
    inputs: Mapping[str, str],
    target: Target,
    **told: Any,
) -> str:
    """The outputs, float32 (n_rows, d_out), of a member that is `settled`. The rest goes into its context."""
    try:
        family = load_family(member.family)
        context = MemberContext(shape=encoder.shape_for(family.takes), target=encoder.scaled(target), **told)
        return family.to_onnx(member.params, weights, context, graph, inputs)
    except UnavailableError:
        raise
    except Exception as error:  # a family's code may come from any package
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ")
        raise InputError(
            f"{title(member)} cannot be exported to ONNX: {reason}. Use another family than {member.family}, or have "
            "that family mended."
        ) from error
