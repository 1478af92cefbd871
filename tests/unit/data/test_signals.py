"""Columns whose signal is easily lost between the cell and the model's input."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from keirin.data.cells.durations import parse_durations
from keirin.data.cells.values import feature_cells, label_values
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table, table_from_records, write_frame
from keirin.errors import InputError
from tests.support.encoded import encode, reopened

N = 300
LEVELS = np.random.RandomState(0).normal(15, 5, N).round(2)
COINS = np.random.RandomState(1).choice(["a", "b"], N)


@pytest.fixture
def profiled(table_of):
    def profiled(cells, labels=COINS, **options):
        table = table_of(len(cells), x=cells, y=labels)
        return table, describe(table, DatasetOptions(**options))

    return profiled


def later(profile, *cells):
    return feature_cells(table_from_records([{"x": cell} for cell in cells], like=profile), profile)["x"]


def stored_frame(frame, path, form):
    write_frame(frame, path) if form == "frame" else frame.to_parquet(path)
    return read_table(path)


@pytest.mark.parametrize("fill", [1e20, -1e30, 9.97e36, -3.4028235e38, -9999, -999.9, 9999, 32767, -2147483648])
def test_a_fill_value_is_a_gap_in_training_and_later(profiled, fill):
    cells = np.where(np.arange(N) % 50 == 7, fill, LEVELS)
    table, profile = profiled(cells)
    assert profile.columns[0].missing == 6
    assert 'row 9, column "x"' in profile.warnings[0] and "--kind x=numeric" in profile.warnings[0]
    np.testing.assert_array_equal(feature_cells(table, profile)["x"], np.where(cells == fill, np.nan, LEVELS))
    np.testing.assert_array_equal(later(profile, float(np.float32(fill)), 50), [np.nan, 50])
    assert later(profiled(cells, kinds={"x": "numeric"})[1], fill)[0] == fill


@pytest.mark.parametrize(
    ("cells", "fill_values"),
    [
        ([1, 2, 3, 4, 5, 99], [99]),
        ([0, 120, 85_000, -999], [-999]),
        ([-9999, 3, 4, 5, 1e30], [-9999, 1e30]),
        ([18, 45, 90, 99], None),
        ([0, 999], None),
        ([990, 991, 999], None),
        ([0, 41_310, 99_999], None),
        ([0, 1, *(2e30 * np.arange(1, 9))], None),
    ],
)
def test_a_fill_value_must_stand_apart_from_the_other_numbers(profiled, cells, fill_values):
    assert profiled(np.resize(cells, N))[1].format.get("fill_values", {}).get("x") == fill_values


def test_a_fill_value_in_the_label_is_named_and_kept(profiled):
    table, profile = profiled(COINS, labels=[-9999, *LEVELS[1:]])
    assert label_values(table, profile)[0] == -9999
    assert '"-9999" looks like a fill value, but is learnt as a label' in profile.warnings[0]


@pytest.mark.parametrize(
    ("cells", "is_named"),
    [
        ([4.2e12, *LEVELS[1:]], True),
        ([-7e9, 3e7, *LEVELS[2:]], True),
        ([*LEVELS[:30] * 1e9, *LEVELS[30:]], False),
        (np.exp(LEVELS * 2 - 30), False),
    ],
)
def test_far_out_numbers_leave_the_others_apart_and_in_order(profiled, cells, is_named):
    table, profile = profiled(cells, kinds={} if is_named else {"x": "numeric"})
    assert any("is far from the column's other numbers" in warning for warning in profile.warnings) == is_named
    for fold in reopened(prepare(table, profile, DatasetOptions(no_test=True)).encoded).folds[:2]:
        inputs = encode(fold.encoder, {"x": np.quantile(cells, np.linspace(0.3, 0.95, 50))})["numeric"][:, 0]
        assert (np.diff(inputs) > 0).all() and np.ptp(inputs) > 0.1 and np.abs(inputs).max() < 20


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *(
            (cell, 310_862)
            for cell in ("3 days 14:21:02", "3 days, 14:21:02", "3.14:21:02", "86:21:02", "P3DT14H21M2S")
        ),
        *((cell, 5400) for cell in ("1h30m", "1 Hour and 30 Minutes", "1.5 hrs", "1,5 h", "1:30", "1:30 AM", "PT90M")),
        *((cell, -3600) for cell in ("-1 days +23:00:00", "-1 day, 23:00:00", "-1:00:00", "-PT1H", "-0h60m", "PT-1H")),
        ("-1 days -01:00:00", -90_000),
        ("1,200 ms", 1.2),
        ("250µs", 0.00025),
        ("4:35.5", 275.5),
        ("P1M", 2_629_800),
        ("1 year 2 mons", 36_817_200),
        *((cell, np.nan) for cell in ("", "P", "-", "12", "5 kg", "1:75", "3 days ago", "1,200,5 s", "9" * 400 + "s")),
    ],
)
def test_a_duration_is_its_seconds(cell, seconds):
    assert parse_durations(pa.array([cell]), ".", in_minutes=False)[0] == pytest.approx(seconds, nan_ok=True)


@pytest.mark.parametrize("form", ["frame", "parquet"])
@pytest.mark.parametrize("dtype", ["m8[s]", "m8[ns]", "duration[ms][pyarrow]"])
def test_timedeltas_are_durations_in_every_format(tmp_path, form, dtype):
    seconds = np.append(np.rint(LEVELS[1:] * 20_000 - 200_000), np.nan)
    frame = pd.DataFrame({"x": pd.to_timedelta(seconds, "s").astype(dtype), "y": COINS})
    profile = describe(table := stored_frame(frame, tmp_path / "table", form))
    assert (profile.columns[0].kind, profile.columns[0].missing, profile.warnings) == ("duration", 1, ())
    np.testing.assert_array_equal(feature_cells(table, profile)["x"], seconds)
    assert later(profile, timedelta(hours=-1), np.timedelta64(90, "m"), "2 days").tolist() == [-3600, 5400, 172_800]
    with pytest.raises(InputError, match='row 2, column "x": "12" is not a duration'):
        later(profile, "1 day", 12)


def test_the_times_of_a_race_are_minutes_and_seconds_with_gaps(profiled):
    _, profile = profiled(["DNF", "1:02:10", *(f"{40 + i // 60}:{i % 60:02}" for i in range(100))])
    assert profile.warnings == ('data.csv, row 2, column "x": "DNF" is no duration. Such cells (1) count as missing.',)
    np.testing.assert_array_equal(later(profile, "41:05", "DSQ"), [2465, np.nan])


@pytest.mark.parametrize("cells", [["2D", "3D"], ["1 year", "2 years", "3 years", "10+ years"]])
def test_codes_and_scales_that_resemble_durations_are_categories(profiled, cells):
    assert profiled(cells * 20)[1].columns[0].kind == "categorical"


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("दिन दान दीन कुर्सी घड़ी थैला जूता पानी", " "),
        ("நல்ல கெட்ட வீடு பால் பூனை நாய் மீன் கோழி", " "),
        ("جَيِّد سَيِّئ بَيْت قَلَم كِتَاب بَاب وَلَد بِنْت", " "),
        ("ល្អ អាក្រក់ ផ្ទះ ទឹក ឆ្មា ឆ្កែ ត្រី មាន់", ""),
        ("ကောင်း ဆိုး အိမ် ရေ ကြောင် ခွေး ငါး ကြက်", ""),
        ("好 差 " + " ".join(map(chr, range(0x5000, 0x5100))), ""),
    ],
    ids=["Hindi", "Tamil", "Arabic", "Khmer", "Burmese", "Chinese"],
)
def test_the_word_that_tells_the_label_is_found_in_any_script(profiled, words, space):
    random, (good, bad, *others) = np.random.RandomState(0), words.split()
    cells = [space.join(random.permutation([good if c == "a" else bad, *random.choice(others, 4)])) for c in COINS]
    table, profile = profiled(cells)
    (fold,) = prepare(table, profile, DatasetOptions(folds=1)).encoded.folds
    strongest = fold.validation.inputs["numeric"][:, 1]
    assert abs(np.corrcoef(strongest, fold.validation.labels)[0, 1]) == pytest.approx(1)


def test_padded_codes_are_categories_that_match_without_their_zeros(profiled):
    _, profile = profiled([f"{code:05}" for code in range(2000, 20_000, 600)] * 5)
    assert '"02000" has a zero in front' in profile.warnings[0]
    assert later(profile, "02600", 2600).to_pylist() == ["2600", "2600"]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{round(level * 100):06}" for level in LEVELS],
        [f"{hour:02}{minute}" for hour in range(24) for minute in (15, 45)] * 3,
        ["01.5", "02.5", "03"] * 20,
    ],
    ids=["amounts", "times of day", "fractions"],
)
def test_padded_quantities_stay_numbers(profiled, cells):
    assert profiled(cells)[1].columns[0].kind == "numeric"


@pytest.mark.parametrize("options", [{}, {"kinds": {"x": "categorical"}}])
def test_one_number_in_several_widths_is_several_categories_or_classes(profiled, options):
    table, profile = profiled(["1", "01", "001"] * 20, labels=["7", "07"], **options)
    assert feature_cells(table, profile)["x"].to_pylist()[:3] == ["1", "01", "001"]
    assert later(profile, "001", "1.0").to_pylist() == ["001", "1"]
    assert profile.classes == {"07": 30, "7": 30} and label_values(table, profile)[:2].tolist() == [1, 0]


@pytest.mark.parametrize("form", ["frame", "parquet"])
def test_an_unordered_pandas_category_of_numbers_is_categories_or_classes(tmp_path, form):
    codes = np.arange(N) % 30
    frame = pd.DataFrame({"shop": pd.Categorical(codes), "grade": pd.Categorical(codes, ordered=True), "n": codes})
    profile = describe(stored_frame(frame.assign(y=pd.Categorical(np.arange(N) // 10)), tmp_path / "table", form))
    assert [column.kind for column in profile.features] == ["categorical", "numeric", "numeric"]
    assert (profile.task, len(profile.classes)) == ("multiclass", 30)


@pytest.mark.parametrize(
    ("zone", "shown"),
    [("America/New_York", (12, 13)), ("Australia/Sydney", (4, 3)), ("Asia/Dubai", (21, 21)), ("UTC", (17, 17))],
)
def test_an_instant_is_the_same_input_in_any_zone_and_keeps_the_training_files_clock(profiled, zone, shown):
    moments = pd.date_range("2023-01-01", periods=N, freq="29h", tz=zone)
    table, profile = profiled(moments)
    assert profile.warnings == ()
    np.testing.assert_array_equal(feature_cells(table, profile)["x"], moments.tz_localize(None))
    winter = ["2026-01-15T17:00:00Z", "2026-01-15 22:30+05:30", "15 Jan 2026 9:00 AM PST", "1768496400000"]
    *same, summer, unzoned = later(profile, *winter, "2026-07-15 19:00 GMT+2", "2026-01-15 08:00").tolist()
    assert len(set(same)) == 1 and (same[0].hour, summer.hour) == shown and unzoned == datetime(2026, 1, 15, 8)


def test_times_in_several_zones_are_put_on_the_commonest_clock(profiled):
    _, profile = profiled(
        [f"2024-03-{1 + i % 28:02} 10:{i:02}{['-03:30', '-03:30', '+09:00'][i % 3]}" for i in range(60)]
    )
    assert "as a clock at UTC-03:30 showed them" in profile.warnings[0]
    assert later(profile, "2024-03-01 12:00Z").tolist() == [datetime(2024, 3, 1, 8, 30)]


def test_a_profile_from_before_these_rules_reads_cells_as_it_did(profiled):
    _, profile = profiled(pd.date_range("2023-01-01", periods=N, tz="UTC"))
    del profile.format["zones"]
    assert later(profile, "2024-03-01 12:00+09:00").tolist() == [datetime(2024, 3, 1, 12)]


@pytest.mark.parametrize(
    ("labels", "is_doubted"),
    [
        (np.repeat(np.arange(1000, 1150), 4), True),
        (np.repeat(np.arange(150) ** 2, 4), True),
        (np.append(np.arange(150), np.zeros(450, int)), True),
        (np.random.RandomState(0).lognormal(3.5, 1, 600).astype(int), False),
    ],
)
def test_many_whole_numbers_that_could_be_codes_get_a_warning_that_names_the_task(profiled, labels, is_doubted):
    _, profile = profiled(np.resize(LEVELS, 600), labels=labels)
    assert profile.task == "regression" and len(set(labels)) > 100
    assert any("--task multiclass" in warning for warning in profile.warnings) == is_doubted
