"""What the records of datasets, jobs and models share."""

from marshmallow import Schema, fields

from keirin.checks import described, flag, text


def text_or_null(doc: str = "") -> fields.String:
    return text(allow_none=True, doc=doc)


def scores(doc: str) -> fields.Dict:
    return fields.Dict(keys=fields.String(), values=fields.Float(), allow_none=True, metadata=described(doc))


class OwnedSchema(Schema):
    id = text(doc="It starts with `ds_`, `job_` or `mdl_`.")
    created_at = fields.DateTime(metadata=described("When it was made."))
    error = text_or_null("Why it failed, if it did.")


class ColumnSchema(Schema):
    """A column of a table."""

    name = fields.String()
    kind = text(doc="How its cells are read.")
    missing = fields.Integer(metadata=described("How many of them are empty."))
    role = text(doc="`feature`, `label`, `weight`, `group`, `ignored` or `dropped`.")


class MemberSchema(Schema):
    """One of the definitions that a model is made of."""

    name = fields.String()
    epoch = fields.Integer(metadata=described("Whose weights it has."))
    weight = fields.Float(metadata=described("Its share of the prediction."))


class ThresholdSchema(Schema):
    """When the positive class is predicted."""

    rule = fields.Raw(metadata={"type": ["number", "string"], "description": "As it was asked for."})
    probability = fields.Float(metadata=described("That of the positive class, above which it is chosen."))
    precision = fields.Float(metadata=described("On the validation rows."))
    recall = fields.Float(metadata=described("On the validation rows."))
    shortfall = text_or_null("What was reached, if the rule could not be met.")


class ScoredSchema(Schema):
    members = fields.List(fields.Nested(MemberSchema), metadata=described("The definitions that it is made of."))
    validation = scores("Each metric's value on the validation rows. For your own code, what was reported.")
    test = scores("Each metric's value on the test rows.")
    baseline = scores(
        "The test scores of a model that ignores its input, and predicts the training rows' class shares or their mean."
    )
    refit_rows = fields.Integer(
        allow_none=True, metadata=described("How many rows it was trained on again, after it had been chosen.")
    )
    test_is_before_refit = flag(doc="Whether `test` is of the model as it was before that.")
    intervals = fields.Dict(
        keys=fields.String(),
        values=fields.List(fields.Float()),
        metadata=described("The two ends of each test score's 95% interval."),
    )
    beats_baseline = flag(
        allow_none=True, doc="Whether the job's metric is better than the baseline's by more than chance."
    )
    threshold = fields.Nested(ThresholdSchema, allow_none=True)
