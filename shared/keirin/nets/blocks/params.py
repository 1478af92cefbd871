"""The parameters that several families of nets have."""

from collections.abc import Iterable

from marshmallow import fields, validate

from keirin.checks import choice, described, number, whole


def widths_field(*default: int) -> fields.List[int]:
    return fields.List(
        whole(),
        load_default=lambda: list(default),
        validate=validate.Length(max=100, error="A net takes at most {max} layers."),
        metadata=described("The units of each hidden layer, of which there may be up to 100."),
    )


def activation_field(choices: Iterable[str], *, default: str) -> fields.String:
    return choice(choices, load_default=default, doc="What follows each hidden layer.")


def dropout_field(default: float) -> fields.Float:
    return number(least=0, below=1, load_default=default, doc="The share of the units that training drops.")


def encoding_field(choices: Iterable[str], *, default: str) -> fields.String:
    return choice(choices, load_default=default, doc="What each numeric column becomes before the model sees it.")


def frequency_scale_field(default: float) -> fields.Float:
    doc = "Under `periodic`, the spread of the first frequencies, in cycles per interquartile range."
    return number(above=0, load_default=default, doc=doc)
