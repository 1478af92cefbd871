"""Any family of tables, with the principal components of frozen features as further numeric columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from marshmallow import ValidationError, fields, post_load

from keirin import registry
from keirin.checks import described, registered, text, whole
from keirin.data.profile import Profile
from keirin.errors import quoted
from keirin.families import load_family
from keirin.families.contents import FeaturizedFamily, InputsSchema
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins import Definition, Fold, Learner
from keirin.plugins.definition import DefinitionSpec, Params, TrainingSpec
from keirin.plugins.learner import Arrays, Predict

D = TypeVar("D", bound=DefinitionSpec | Definition)


class FeaturizedSchema(InputsSchema):
    family = text(
        load_default="trees",
        validate=registered(registry.families),
        doc="The family that learns from the features. The definition takes its training settings.",
    )
    params = fields.Dict(load_default=dict, metadata=described("That family's parameters."))
    components = whole(1, 1024, load_default=32, doc="The principal components that are kept of each input's features.")

    @post_load
    def _load_inner(self, given: dict[str, Any], **_: Any) -> dict[str, Any]:
        if (inner := load_family(given["family"])).takes != "table" or inner.holds_rows:
            raise ValidationError(f"{quoted(given['family'])} is no family of tables, or holds their rows.", "family")
        try:
            return given | {"params": inner.schema().load(given["params"])}
        except ValidationError as error:
            raise ValidationError({"params": error.messages}) from None


class Featurized(FeaturizedFamily):
    schema = FeaturizedSchema
    training_keys: Sequence[str] = tuple(key for key in vars(TrainingSpec()) if key not in ("shards", "devices"))
    losses = None
    space: Mapping[str, Any] = {"components": [8, 16, 32, 64, 128]}

    def training(self, params: Params) -> dict[str, Any]:
        return load_family(params["family"]).training_defaults(params["params"])

    def check(self, definition: DefinitionSpec) -> None:
        super().check(definition)
        load_family(definition.params["family"]).check(_inner(definition))

    def settle_on(self, params: Params, profile: Profile) -> Params:
        if profile.task not in load_family(params["family"]).tasks:
            raise ValidationError({"family": [f"{quoted(params['family'])} does not suit a {profile.task} task."]})
        if profile.kind != "table" and not self.featurizers(params := super().settle_on(params, profile)):
            raise ValidationError({"pretrained": ["A folder of texts has no features without a backbone."]})
        return super().settle_on(params, profile)

    def keeps_directions(self, params: Params, loss: str | None) -> bool:
        return bool(params) and load_family(params["family"]).keeps_directions(params["params"], loss)

    def for_more_rows(self, definition: Definition, n_raced: int, n_rows: int) -> Definition:
        inner = load_family(definition.params["family"]).for_more_rows(_inner(definition), n_raced, n_rows)
        return replace(inner, family=definition.family, params={**definition.params, "params": inner.params})

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext) -> Learner:
        from keirin.families.featurized.learner import FeaturizedLearner

        keys, n_components = [one.key for one in self.featurizers(definition.params)], definition.params["components"]
        return FeaturizedLearner(_inner(definition), fold, context, keys=keys, n_components=n_components)

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.families.featurized.components import Components
        from keirin.featurizers import open_stored

        components, rest = Components.taken_from(weights)
        runs, inner = open_stored(self.featurizers(params), context), load_family(params["family"])
        predict = inner.open(params["params"], rest, replace(context, shape=components.shape_with(context.shape)))
        return lambda inputs: predict(components.inputs_with(inputs, [run(inputs) for run in runs]))


def _inner(definition: D) -> D:
    return replace(definition, family=definition.params["family"], params=definition.params["params"])
