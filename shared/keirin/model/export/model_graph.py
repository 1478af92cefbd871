"""The whole model as one graph: the twin of `Predictor`."""

import json
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keirin.errors import InputError
from keirin.families import load_family
from keirin.families.net import NetFamily
from keirin.learning.onnx_graph import N_ROWS, PREDICTION, PROBABILITIES, Graph
from keirin.model.bundle import Bundle
from keirin.model.export.byte_inputs import ByteInputs
from keirin.model.export.description import describe
from keirin.model.export.member_nodes import add_fold, settled
from keirin.model.export.table_inputs import TableInputs
from keirin.model.manifest import Manifest, Member
from keirin.model.members import weights_by_fold
from keirin.targets import Target

if TYPE_CHECKING:
    from keirin.model.export.image_inputs import ImageInputs

METADATA_KEY = "keirin"


class Exported(NamedTuple):
    graph: bytes
    description: str  # JSON


def export(bundle: Bundle) -> Exported:
    """For a bundle that `exportable.check_bundle` has passed."""
    graph, manifest = Graph(), bundle.manifest
    try:
        feeds = _Feeds(graph, bundle)
        weights = [weights_by_fold(bundle.files[member.weights]) for member in feeds.members]
    except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
        raise InputError(f"The model cannot be loaded: {error}") from error
    shares, cache = [], dict[Any, Any]()
    for member, folds in zip(feeds.members, weights, strict=True):
        told = {"files": bundle.files, "cache": cache}
        for fold, (encoder, arrays) in enumerate(zip(feeds.encoders, folds, strict=True)):
            outputs = add_fold(graph, member, arrays, encoder, feeds.arguments(member, fold), manifest.target, **told)
            predicted = _predictions(graph, outputs, encoder.scaled(manifest.target))
            shares.append(graph.op("Mul", predicted, member.weight / len(feeds.encoders)))
    _finish(graph, reduce(lambda total, share: graph.op("Add", total, share), shares), manifest)
    description = json.dumps(describe(manifest, graph), indent=2) + "\n"
    return Exported(graph.serialised({METADATA_KEY: description}), description)


class _Feeds:
    """Gives each member its arguments. The graph gets only the inputs that some member reads."""

    def __init__(self, graph: Graph, bundle: Bundle) -> None:
        self._graph, self._profile, self._summaries = graph, bundle.profile(), bundle.summaries()
        self.encoders = bundle.encoders()
        self.members = list(map(settled, bundle.manifest.members))

    def arguments(self, member: Member, fold: int) -> dict[str, str]:
        family, params = load_family(member.family), member.params
        if family.takes == "bytes":
            return self._bytes[params["column"]].arguments(params["max_bytes"])
        if image := self.encoders[fold].image:
            assert isinstance(family, NetFamily)
            return self._images.arguments(family.size_seen(params, image.height, image.width))
        return self._table.arguments(fold)

    @cached_property
    def _table(self) -> TableInputs:
        return TableInputs(self._graph, self._profile, self.encoders, self._summaries)

    @cached_property
    def _images(self) -> "ImageInputs":
        from keirin.model.export.image_inputs import ImageInputs  # it needs torch, which a forest does not

        assert self.encoders[0].image is not None
        return ImageInputs(self._graph, self.encoders[0].image)

    @cached_property
    def _bytes(self) -> dict[str | None, ByteInputs]:
        readers = [member.params for member in self.members if load_family(member.family).takes == "bytes"]
        most = {params["column"]: params["max_bytes"] for params in sorted(readers, key=lambda p: p["max_bytes"])}
        return {column: ByteInputs(self._graph, column, max_bytes) for column, max_bytes in most.items()}


def _predictions(graph: Graph, outputs: str, target: Target) -> str:
    exact = graph.cast(outputs, np.float64)
    if not target.is_regression:
        return graph.op("Softmax", exact, axis=1)
    scaled = graph.op("Mul", graph.op("Gather", exact, 0, axis=1), float(target.scale))
    quantities = graph.op("Add", scaled, float(target.mean))
    return graph.op("Max" if target.sign > 0 else "Min", quantities, 0.0) if target.sign else quantities


def _finish(graph: Graph, mean: str, manifest: Manifest) -> None:
    op = graph.op
    if manifest.target.is_regression:
        graph.output(PREDICTION, mean, np.float64, [N_ROWS])
        return
    if calibration := manifest.calibration:
        logs = op("Log", op("Max", mean, np.finfo(np.float64).tiny))
        mean = op("Softmax", op("Add", op("Div", logs, calibration.temperature), calibration.offsets), axis=1)
    weighted = op("Mul", mean, manifest.decision_weights) if manifest.decision_weights else mean
    graph.output(PROBABILITIES, mean, np.float64, [N_ROWS, len(manifest.classes)])
    graph.output(PREDICTION, op("ArgMax", weighted, axis=1, keepdims=0), np.int64, [N_ROWS])
