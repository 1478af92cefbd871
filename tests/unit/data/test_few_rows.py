"""A few dicts are read without Arrow, and must come out as they do among many."""

from enum import Enum

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keirin.data.cells.categories import FEW
from keirin.data.cells.few_rows import FeatureReader
from keirin.data.cells.listed import ListedCells
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.fit import fit_encoders
from keirin.data.encoding.transform import encode_parts
from keirin.data.profile import Column, Profile
from keirin.data.reading import table_from_records
from keirin.data.reading.objects import listed_table
from keirin.errors import InputError

KINDS = {"size": "numeric", "far": "numeric", "colour": "categorical", "paid": "boolean", "day": "date"}
NUMBERS = (
    st.floats() | st.integers() | st.sampled_from([" 3 ", "-0", "1e5", "1,5", "1.234", "12%", "?", "inf", "x", True])
)
VALUES = {
    "size": NUMBERS,
    "far": NUMBERS,
    "colour": st.sampled_from(["Red", "red.", "NA", "03", 3, 3.5, "3,5", "a, b", "Grün", "\ud800", [1]]) | st.text(),
    "paid": st.sampled_from([True, False, "yes", " N", 1, 0.0, "none", "maybe"]),
    "day": st.sampled_from(["2024-01-31", "31.01.2024", "", "soon"]),
}
OTHER_KEYS = {"id": st.integers(), "SIZE": st.none(), "two words": st.just([1])}
ROWS = st.fixed_dictionaries({name: values | st.none() for name, values in VALUES.items()}, optional=OTHER_KEYS)
FORMATS = [
    {},
    {"decimal": ","},
    {"fill_values": {"size": [-9999]}, "keeps_zeros": ["colour"], "na_is_a_value": ["colour"]},
]


def trained(record):
    columns = tuple(Column(name=name, kind=kind, missing=0, role="feature") for name, kind in KINDS.items())
    profile = Profile(
        rows=40, unlabelled=0, task="regression", label="y", classes={}, columns=columns, format=record, warnings=()
    )
    colours = ["red", "NA", "03", 3.5, "grün"]
    rows = [
        {
            "size": n or None,
            "far": n or 1e12,
            "colour": colours[n % 5],
            "paid": n % 2,
            "day": f"2024-01-{n % 28 + 1:02}",
        }
        for n in range(40)
    ]
    cells = feature_cells(table_from_records(rows, like=profile), profile)
    (encoder,) = fit_encoders(cells, np.arange(40.0), [np.arange(40)], target=profile.target)
    return profile, encoder, rows


@pytest.mark.parametrize("record", FORMATS)
def test_a_few_rows_get_the_bits_or_the_error_that_they_get_among_many(record):
    profile, encoder, _ = trained(record)
    read = FeatureReader(profile)

    def outcome(rows, n_rows):
        try:
            (inputs,) = encode_parts([(encoder, None)], read(table_from_records(rows, like=profile)))
        except InputError as error:
            return str(error)
        return [array[:n_rows].tobytes() for array in inputs.values()]

    @settings(max_examples=100, deadline=None)
    @given(st.lists(ROWS, min_size=1, max_size=2))
    def check(rows):
        assert outcome(rows, len(rows)) == outcome(rows * (FEW + 1), len(rows))

    check()


def test_plain_cells_of_a_few_dicts_stay_out_of_arrow():
    profile, _, rows = trained({})
    table = listed_table([row | {"id": 7} for row in rows[1:3]], profile, "The input")
    cells = FeatureReader(profile)(table)
    assert isinstance(table.cells, ListedCells)
    assert (cells["size"], cells["colour"], cells["paid"]) == ([1, 2], [None, "3"], [1, 0])
    assert table.take(np.array([1])).text("size") == ["2"]


def test_a_member_of_an_enum_of_strings_is_its_value_among_few_rows_as_among_many():
    profile, _, rows = trained({})
    row = rows[1] | {"colour": Enum("Colour", {"WARM": "red"}, type=str).WARM}  # as pydantic's model_dump leaves it
    for n_rows in (1, FEW + 1):
        assert table_from_records([row] * n_rows, like=profile).text("colour") == ["red"] * n_rows
