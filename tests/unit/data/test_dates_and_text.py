from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keirin.data.cells import ngrams, values
from keirin.data.cells.calendar_parts import calendar_part
from keirin.data.cells.categories import categories, category
from keirin.data.cells.date_column import Readings
from keirin.data.cells.ngrams import Texts
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.ngram_selection import telling_buckets
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.errors import InputError
from tests.support.encoded import encode, reopened, stored_bytes

seeded = settings(derandomize=True, deadline=None)
DAYS = [f"2024-01-{day:02}" for day in range(1, 31)]
REVIEWS = [f"the {['awful', 'lovely'][i % 2]} film number {i // 2} was long" for i in range(60)]


@pytest.fixture
def later_days(read, table_of):
    profile = describe(table_of(day=DAYS, n=[1, 2], y="ab"))

    def later_days(*cells):
        table = read("day;n\n" + "".join(f"{cell};1\n" for cell in cells), like=profile)
        return feature_cells(table, profile)["day"].tolist()

    return later_days


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T18:00:00.123456789",
        "2024-01-31T18:00:00Z",
        "2024-01-31 18:00+02:00",
        "Wed, 31 Jan 2024 18:00:00 GMT",
        "Wednesday, January 31st, 2024 at 6:00 p.m.",
        "31JAN2024 18:00",
        "31. 1. 2024 18:00",
        "1/31/24 6:00PM",
        "2024年1月31日 18:00",
        "45322,75",
        "1706724000",
        "1706724000000",
    ],
)
def test_a_later_file_may_spell_a_moment_any_usual_way(later_days, cell):
    assert later_days(cell, "", "20240203") == [datetime(2024, 1, 31, 18), None, datetime(2024, 2, 3)]


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "2024-01-31 25:00", "2024", "2024-01-31 10:00 sharp"])
def test_a_cell_that_is_no_date_is_named(later_days, table_of, cell):
    with pytest.raises(InputError, match=f'row 3, column "day": "{cell}" is not a date'):
        later_days("2024-01-01", cell)
    with pytest.raises(InputError, match=f'row 32, column "day": "{cell}" is not a date'):
        describe(table_of(day=[*DAYS, cell], n=[1, 2], y="ab"))


def test_training_dates_that_read_two_ways_get_a_warning_and_no_guess(table_of):
    profile = describe(table_of(day=["01/01/2024", "01/02/2024"], n=[1, 2], y="ab"))
    assert profile.columns[0].kind == "categorical"
    assert 'row 3, column "day": "01/02/2024" is not read as a date' in profile.warnings[0]


@seeded
@given(
    st.datetimes(datetime(1000, 1, 1), datetime(9999, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S"]),
)
def test_calendar_parts_agree_with_pythons(moment, form):
    moments = Readings.of(pa.array([moment.strftime(form)])).day_first
    assert moments.tolist() == [moment.replace(microsecond=0)]
    expected = {part: getattr(moment, part) for part in ("year", "month", "day", "hour", "minute")}
    expected |= {"weekday": moment.weekday(), "day of year": moment.timetuple().tm_yday}
    assert {part: calendar_part(moments, part)[0] for part in expected} == expected


@seeded
@given(st.lists(st.text("0123456789-/.,: \nTZ+apmjé'", max_size=24), max_size=5))
def test_no_cell_is_both_a_date_and_a_gap(cells):
    readings = Readings.of(pa.array(cells, pa.string()))
    assert (readings.is_date & readings.is_gap).tolist() == [False] * len(cells)


def test_a_date_gives_only_the_parts_that_vary_and_one_flag_for_its_gaps(table_of):
    table = table_of(day=[*DAYS[:19], ""], y="ab")
    encoder = prepare(table, describe(table)).encoded.folds[0].encoder
    parts = {column.part for column in encoder.numeric}
    assert parts >= {"time", "day", "weekday", "sin weekday", "cos weekday"}
    assert not parts & {"year", "month", "hour", "sin hour", "minute"}
    assert encoder.shape.gap_flags == ((0, 0),)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("OrderDate", [45322, 45323.5, ""], "date"),
        ("date", [20240131, 20240201], "date"),
        ("timestamp", [1706724000, 1706724001], "date"),
        ("date", [1, 45322], "numeric"),
        ("salary", [45322, 45323], "numeric"),
    ],
)
def test_numbers_in_a_training_file_are_dates_if_their_name_and_size_agree(table_of, name, cells, kind):
    profile = describe(table_of(**{name: cells}, y="abcde"))
    assert profile.columns[0].kind == kind
    assert any("is read as the date 2024-01-31" in warning for warning in profile.warnings) == (kind == "date")


def test_far_out_empty_and_unseen_cells_of_every_kind_encode_to_modest_numbers(read, table_of):
    table = table_of(review=REVIEWS, day=DAYS, n=[1, 2, 5], colour=["red", "blue"], y="ab")
    profile = describe(table)
    encoder = prepare(table, profile).encoded.folds[0].encoder
    rows = f"{'lovely ' * 9000},9999-12-31,1e308,pink\n🎬,0001-01-01,-1e308,7\n,,,red\n?,NaT,inf,\n"
    inputs = encode(encoder, feature_cells(read("review,day,n,colour\n" + rows, like=profile), profile))
    assert inputs["numeric"].shape[0] == 4 and np.abs(inputs["numeric"]).max() < 20
    assert (inputs["categorical"][:, 0] > 0).tolist() == [False, False, True, False]


def test_a_text_is_the_same_in_any_case_spacing_or_unicode_form():
    texts = Texts.of(pa.array(["café's open", "CAFE\u0301’S \n open", "N/A"]))
    assert texts.cells.to_pylist() == ["café's open", "café's open", ""]


def buckets_of(*texts):
    return [(int(r), int(b)) for block in Texts.of(pa.array(texts)).grams() for r, b in zip(*block, strict=True)]


def test_the_hash_never_changes():
    assert [bucket for _, bucket in buckets_of("a b")] == [665501, 184625, 1723040, 2199043, 2792010, 2229746]


@seeded
@given(st.lists(st.text(max_size=30), min_size=1, max_size=6))
def test_a_texts_buckets_owe_nothing_to_its_neighbours(texts):
    alone = sorted((row, bucket) for row, text in enumerate(texts) for _, bucket in buckets_of(text))
    assert sorted(buckets_of(*texts)) == alone
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "_BLOCK", 20)
        assert sorted(buckets_of(*texts)) == alone


@pytest.mark.parametrize("is_regression", [False, True])
def test_only_buckets_tied_to_the_label_are_kept_and_each_once(is_regression):
    kept = telling_buckets(Texts.of(pa.array(REVIEWS)), np.arange(60) % 2.0, is_regression=is_regression)
    assert set(kept) == {buckets_of(word)[0][1] for word in ("awful", "lovely")}


def test_text_becomes_inputs_of_one_bin_whatever_its_case_and_spacing(read, table_of):
    table = table_of(review=REVIEWS, y="ab")
    profile = describe(table)
    stored = prepare(table, profile).encoded
    encoder = reopened(stored).folds[0].encoder
    later = read("review,y\nLOVELY,a\nso  lovely!,a\nunheard of,a\n,a\n", like=profile)
    inputs = encode(encoder, feature_cells(later, profile))["numeric"]
    assert inputs[:, 1:].sum(axis=1).tolist() == [1, 1, 0, 0]
    assert encoder.shape.bin_edges[1:] == encoder.shape.tree_edges[1:] == ((0, 1), (0, 1))


def test_a_large_table_read_a_column_at_a_time_encodes_the_same(table_of, monkeypatch):
    table = table_of(review=REVIEWS, day=DAYS, n=[1, 2, ""], colour=["red", "blue", "?"], y="ab")
    profile = describe(table)
    held = stored_bytes(prepare(table, profile).encoded)
    monkeypatch.setattr(values, "_MOST_CELLS_HELD", 0)
    assert stored_bytes(prepare(table, profile).encoded) == held


@seeded
@given(st.lists(st.text("aEnz019 .,+-'\t\né", max_size=6), max_size=20), st.sampled_from(".,"))
def test_a_column_of_categories_is_folded_as_each_cell_would_be(cells, mark):
    assert categories(pa.array(cells, pa.string()), mark).to_pylist() == [category(cell, mark) for cell in cells]


def test_a_readers_kinds_are_obeyed_and_a_fields_value_is_tied_to_its_category(table_of):
    table = table_of(n=[1, 2], field=[7, 8, 9], **{"field:value": [0.5, 1.5]}, y="ab")
    table = replace(table, format=table.format | {"kinds": {"field": "categorical"}})
    shape = prepare(table, describe(table)).encoded.folds[0].encoder.shape
    assert shape.cardinalities == (4,)
    assert shape.field_values == (pytest.approx((0, 1, 1.0, 0.5), abs=0.05),)
