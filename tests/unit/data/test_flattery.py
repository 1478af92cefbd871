"""What would make a score too good is noticed, and ordinary tables raise no alarm."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks.quality.tables import FOR_TUNING, SET_ASIDE, Table
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from tests.support import samples

SIGNS = {"copies": "are copies of", "group": "pass --group", "time": "pass --order-by", "few": "largely chance"}


@pytest.fixture
def prepared(tmp_path):
    def of(frame, test=None, **options):
        options = DatasetOptions(**options)
        for name, one in {"data": frame, "test": frame if test is None else test}.items():
            one.to_csv(tmp_path / f"{name}.csv", index=False)
        profile = describe(table := read_table(tmp_path / "data.csv"), options)
        tested = None if test is None else read_table(tmp_path / "test.csv", like=profile)
        return prepare(table, profile, options, test=tested)

    return of


def alarms(dataset):
    return {name: w for w in dataset.profile.warnings for name, sign in SIGNS.items() if sign in w}


def noise(n_rows, share=0.5, seed=0):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 3)).round(3), columns=[*"abc"])
    return frame.assign(shop=random.choice([*"xyz"], n_rows), label=1 * (random.rand(n_rows) < share))


@pytest.mark.parametrize("columns", [["a", "b", "c", "label"], ["a", "b", "shop", "label"], ["text", "label"]])
@pytest.mark.parametrize("how", ["oversampled", "doubled"])
def test_copies_stay_on_one_side_of_every_cut(prepared, columns, how):
    frame = noise(600, 0.15).assign(
        text=[f"please call me back about order {i} {'soon ' * (i % 7)}" for i in range(600)]
    )
    added = frame if how == "doubled" else frame[frame.label == 1].sample(400, replace=True, random_state=0)
    frame = pd.concat([frame, added]).sample(frac=1, random_state=1)
    dataset = prepared(frame[columns].assign(id=range(len(frame))), label="label")
    assert list(alarms(dataset)) == ["copies"] and dataset.profile.copies == len(added)
    sizes = [len(fold.validation.labels) for fold in dataset.encoded.folds]
    parts = np.full(len(frame), -1)
    parts[dataset.encoded.rows] = np.repeat(np.arange(5), sizes)
    assert pd.Series(parts).groupby(frame.index).nunique().max() == 1


@pytest.mark.parametrize("n_columns", [1, 2, 4, 6])
@pytest.mark.parametrize("is_noisy", [False, True])
def test_rows_that_repeat_because_few_values_are_possible_are_no_copies(prepared, n_columns, is_noisy):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.poisson(2, size=(3000, n_columns))).add_prefix("count_")
    label = frame.sum(axis=1) + is_noisy * random.normal(size=3000) > 2 * n_columns
    assert not alarms(prepared(frame.assign(label=label)))


def test_a_test_file_that_repeats_training_rows_is_noticed(prepared):
    frame, fresh = noise(1000), noise(150, seed=1)
    assert "50 of its 200 rows" in alarms(prepared(frame, pd.concat([frame[:50], fresh])))["copies"]
    assert not alarms(prepared(frame, fresh))


@pytest.mark.parametrize(
    ("name", "spelling", "options"),
    [("customer_id", "C{}", {}), ("Patient No", "{}", {}), ("who", "w{}", {}), ("userId", "u{}", {"drop": ["userId"]})],
)
@pytest.mark.parametrize("is_regression", [False, True])
def test_an_entity_with_several_rows_is_named_with_the_flag(prepared, name, spelling, options, is_regression):
    people = noise(120).assign(key=[spelling.format(1000 + i) for i in range(120)])
    people["label"] = np.random.RandomState(1).normal(size=120).round(2) if is_regression else people.label
    visits = people.loc[people.index.repeat(6)].assign(c=noise(720).c.to_numpy()).sample(frac=1, random_state=0)
    visits = visits[["key", "a", "b", "c", "label"]].rename(columns={"key": name})
    assert f'same "{name}"' in alarms(prepared(visits, **options))["group"]
    assert not alarms(prepared(visits, group=name))


def test_a_category_that_rightly_tells_the_label_is_no_entity(prepared):
    frame = noise(2000).assign(postcode=[f"P{i % 150}" for i in range(2000)], customer_id=np.arange(2000) // 7)
    assert not alarms(prepared(frame.assign(label=frame.index % 150 % 2), label="label"))


DAYS = pd.date_range("2020-01-01", periods=900)


@pytest.mark.parametrize("case", ["walk", "shuffled", "classes", "counted", "shops"])
def test_rows_in_time_are_named_with_the_flag(prepared, case):
    walks = np.random.RandomState(0).normal(size=(900, 9)).cumsum(axis=0).round(2)
    frame = pd.DataFrame({"day": range(900) if case == "counted" else DAYS, "a": noise(900).a, "label": walks[:, 0]})
    if case == "shops":
        frame = pd.concat(frame.assign(shop=f"s{i}", label=walks[:, i] - walks[:, i].mean()) for i in range(9))
    frame = frame.assign(label=frame.label > frame.label.median()) if case == "classes" else frame
    frame = frame.sample(frac=1, random_state=0) if case == "shuffled" else frame
    assert "pass --order-by day." in alarms(prepared(frame, label="label"))["time"]
    assert "time" not in alarms(prepared(frame, label="label", order_by="day"))


@pytest.mark.parametrize(
    ("name", "label"), [("day", DAYS.month), ("day", DAYS.day_of_week), ("day", 0), ("birth_date", np.arange(900) / 50)]
)
def test_a_season_or_an_age_is_no_drift_in_time(prepared, name, label):
    assert not alarms(prepared(pd.DataFrame({name: DAYS, "a": noise(900).a, "label": noise(900).b + label})))


def test_too_few_of_a_class_to_score_are_counted(prepared):
    frame = noise(1000).assign(label=1 * (np.arange(1000) < 5))
    assert 'test part has only 1 row of class "1"' in alarms(prepared(frame))["few"]
    assert "validation part has only 5 rows" in alarms(prepared(frame, no_test=True))["few"]


def test_rows_that_crowd_round_a_few_shapes_are_no_copies(prepared):
    random = np.random.RandomState(0)
    shapes, labels = random.randint(16, size=(40, 16)), random.randint(40, size=6000)
    frame = pd.DataFrame(shapes[labels] + (random.rand(6000, 16) < 0.2) * random.randint(-3, 4, (6000, 16)))
    frame = frame.add_prefix("x").assign(label=[f"shape {label}" for label in labels])
    assert frame.duplicated().mean() > 0.05 and not alarms(prepared(frame))


@pytest.mark.slow
def test_public_tables_raise_only_true_alarms():
    found, folder = {}, samples.shared_data("tables")
    texts = [Table("../text/sms-spam.tsv", "binary", "column_1"), Table("../text/banking77-train.csv", "multiclass")]
    for table in (*FOR_TUNING, *SET_ASIDE, *texts):
        profile = describe(read_table(folder / table.file), DatasetOptions(label=table.label, drop=table.leaks))
        found[Path(table.file).stem] = set(alarms(SimpleNamespace(profile=profile)))
    # Its source says so of wine and of parkinsons. Bikes are counted by the hour, and spam is sent many times.
    expected = {"wine": {"copies"}, "parkinsons": {"group"}, "bikeshare": {"time"}, "sms-spam": {"copies"}}
    assert {name: some for name, some in found.items() if some} == expected
