"""The record of a definition, and its learning curve."""

from marshmallow import Schema, fields

from keirin.checks import described, flag, text
from keirin_api.schemas.common import scores, text_or_null


class EvaluatedSchema(Schema):
    """What an evaluator measured."""

    runtime = fields.String()
    queue = fields.String()
    host = text_or_null()
    latency = fields.Float(
        allow_none=True, metadata=described("The median milliseconds for one encoded row, on one CPU thread.")
    )
    score = fields.Float(allow_none=True, metadata=described("On the validation rows."))
    error = text_or_null()


class DefinitionRecordSchema(Schema):
    """One candidate in a race."""

    name = fields.String()
    status = text(doc="`waiting` or `training`, and at last `completed`, `pruned`, `failed` or `cancelled`.")
    reason = text_or_null("Why it ended, in words.")
    epoch = fields.Integer(metadata=described("How many epochs it has trained."))
    score = fields.Float(allow_none=True, metadata=described("Its validation score at its best epoch."))
    merit = fields.Float(
        allow_none=True,
        metadata=described(
            "What it is ranked by, of which more is better: the score, negated if it is an error, or under "
            "`smooth` the negated Brier score."
        ),
    )
    best_epoch = fields.Integer(allow_none=True)
    kept = flag(doc="Whether its weights are still there to make a model of. That also needs the dataset.")
    seconds = fields.Float(metadata=described("How long it has trained."))
    bytes_seen = fields.Integer(
        allow_none=True, metadata=described("What a family of raw bytes has trained on, without padding.")
    )
    bytes_per_second = fields.Integer(allow_none=True)
    generation = fields.Integer(
        metadata=described("That of the search, from 1. It is 0 if the definition was not proposed.")
    )
    parent = text_or_null("Under `pbt`, the definition that it went on from.")
    forked_at = fields.Integer(allow_none=True, metadata=described("The epoch after which it did."))
    measures = fields.Dict(
        keys=fields.String(),
        values=fields.Raw(metadata={"type": "number"}),
        metadata=described("What the job's `limits` and `objectives` asked for, and the `filter` score."),
    )
    evaluations = fields.List(fields.Nested(EvaluatedSchema))
    family = text(doc="It is empty for your own code, and so is `training`.")
    params = fields.Dict()
    training = fields.Dict()


class ClassFiguresSchema(Schema):
    """How a model did on one class."""

    name = fields.String()
    rows = fields.Integer()
    precision = fields.Float()
    recall = fields.Float()
    f1 = fields.Float()
    loss = fields.Float(allow_none=True, metadata=described("The log loss."))
    threshold = fields.Float(metadata=described("Only where a row has several labels."))


class EpochSchema(Schema):
    """A point of a learning curve."""

    epoch = fields.Integer()
    train_loss = fields.Float(allow_none=True, metadata=described("The mean over the epoch's batches."))
    train_score = fields.Float(
        allow_none=True,
        metadata=described(
            "The job's metric on about 2,048 training rows. A net's are the epoch's last, with dropout and "
            "augmentation."
        ),
    )
    validation_loss = fields.Float(
        allow_none=True,
        metadata=described(
            "The training loss on the validation rows. For a regression, both losses are of the standardised label."
        ),
    )
    validation = scores("Each metric's value on those rows. It is null for an epoch that was not validated.")
    classes = fields.List(
        fields.Nested(ClassFiguresSchema),
        allow_none=True,
        metadata=described("Null for a regression, and beyond 100 classes."),
    )
    rows_per_second = fields.Integer(allow_none=True)
    bytes_per_second = fields.Integer(allow_none=True)
    seconds = fields.Dict(
        keys=fields.String(),
        values=fields.Float(),
        metadata=described(
            "Those spent in `data`, `forward`, `backward`, `optimiser` or `boosting`, `validation` and "
            "`checkpoint`, summed over the folds. On a GPU, they show where the host waits."
        ),
    )


class DefinitionWithCurveSchema(DefinitionRecordSchema):
    """A definition with its learning curve."""

    curve = fields.List(fields.Nested(EpochSchema))
    training_keys = fields.List(fields.String(), metadata=described("The keys of `training` that its family obeys."))


class ImportanceSchema(Schema):
    """How much a parameter of your own code mattered."""

    name = fields.String()
    importance = fields.Float(
        metadata=described("The share of the variance of the definitions' ranks that it explains.")
    )
