"""The record of a job."""

from marshmallow import Schema, fields

from keirin.checks import described, flag, text
from keirin_api.schemas.common import OwnedSchema, ScoredSchema, text_or_null


class WinnerSchema(ScoredSchema):
    """What won a job."""

    name = text(doc="That of the definition, or `ensemble`.")
    params = fields.Dict(metadata=described("Only in a race of your own code."))


class WebhookSchema(Schema):
    """How telling of a job's end has gone."""

    url = fields.String()
    status = text(doc="`pending`, `delivered` or `failed`.")
    attempts = fields.Integer()
    error = text_or_null("That of the last attempt.")


class PartSchema(OwnedSchema):
    """What a list shows of a job, and of the jobs for its stages, labels and datasets."""

    status = text(doc="`queued`, then `running` or `paused`, and at last `succeeded`, `failed` or `cancelled`.")
    name = text_or_null()
    dataset = text_or_null("Its id, or null once it is deleted.")
    dataset_name = text_or_null()
    label = text_or_null("What it predicts.")
    stage = fields.Integer(allow_none=True, metadata=described("Its number from 1, if it is a stage of its parent."))
    metric = text_or_null("What decides the race. It is null until the job is planned.")
    epochs_trained = fields.Integer(metadata=described("The sum over all definitions."))
    model = text_or_null("The id of the winner's model, once the job has succeeded.")
    winner = fields.Nested(WinnerSchema, allow_none=True)
    parts = fields.List(fields.Nested(lambda: PartSchema), metadata=described("Its children, in order."))


class JobSchema(PartSchema):
    """A race, or a group of races."""

    tags = fields.List(fields.String())
    priority = fields.Integer()
    webhook = fields.Nested(WebhookSchema, allow_none=True)
    function = text_or_null("The name of your own function, if that is what races.")
    task = text_or_null()
    maximize = flag(allow_none=True, doc="Whether a higher score is better.")
    seconds = fields.Float(metadata=described("How long it has raced, without pauses or the wait for a first worker."))
    seconds_left = fields.Float(allow_none=True, metadata=described("What is left of its `time`, until it has ended."))
    reproducible = flag(doc="False if the result depends on the clock or the machine.")
    reproducible_reason = text_or_null("Why it does.")
    stop_at_reached = flag(allow_none=True, doc="Null without `stop_at`, and until the race is decided.")
    searched = fields.Dict(
        keys=fields.String(),
        values=fields.Integer(),
        allow_none=True,
        metadata=described(
            "How many `definitions` its search made, and how many proposals were `screened` and `refused`."
        ),
    )
    parent = text_or_null("The id of the job that it is a part of.")
    children = fields.List(fields.String(), metadata=described("The ids of its own parts."))
    spec = fields.Dict(
        allow_none=True, metadata=described("Its spec with every default filled in, and without the definitions.")
    )
