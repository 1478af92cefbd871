"""Kinds given by the user, weights, groups and order, and the warning about leaks."""

import numpy as np
import pytest

from keirin.data.cells.values import feature_cells
from keirin.data.cells.weights import row_weights
from keirin.data.options import DatasetOptions, parse_kinds
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError
from tests.support.samples import shared_data

SIZES = [f"{i}.5" for i in range(60)]
NOISE = np.random.RandomState(0).rand(4, 300).round(3)


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (range(1, 61), "numeric", 1.0),
        (["01234", *range(30)], "categorical", "1234"),
        ([1, 0], "boolean", 1.0),
        ([20240131, 20240201], "date", np.datetime64("2024-01-31")),
    ],
)
def test_a_given_kind_decides_how_cells_are_read(table_of, cells, kind, first):
    table = table_of(x=cells, y="ab")
    profile = describe(table, DatasetOptions(kinds={"X": kind}))
    column = feature_cells(table, profile)["x"]
    assert profile.columns[0].kind == kind
    assert not any("read as categories" in warning for warning in profile.warnings)
    assert (column.to_pylist() if kind == "categorical" else column)[0] == first


@pytest.mark.parametrize(("kind", "role"), [("text", "feature"), ("identifier", "ignored"), ("constant", "ignored")])
def test_any_column_can_be_made_text_or_ignored(table_of, kind, role):
    column = describe(table_of(x=SIZES, n=[1, 2, 3], y="ab"), DatasetOptions(kinds={"x": kind})).columns[0]
    assert (column.kind, column.role) == (kind, role)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([1, "two"], {"kinds": {"x": "numeric"}}, 'row 3, column "x": "two" is not a number'),
        ([1, 2], {"kinds": {"x": "boolean"}}, 'row 3, column "x": "2" is not yes or no'),
        ([45000, "soon"], {"kinds": {"x": "date"}}, 'row 3, column "x": "soon" is not a date'),
        (["01/02/2024", "01/03/2024"], {"kinds": {"x": "date"}}, "whether the day or the month comes first"),
        ([1, 2], {"kinds": {"x": "txt"}}, 'Did you mean "text"'),
        ([1, 2], {"kinds": {"y": "text"}}, "--task says how it is read"),
        ([1, 2], {"weight": "y"}, "is the label, so it cannot be the weight"),
        ([1, -2], {"weight": "x"}, 'row 3, column "x": "-2" is not a weight'),
        ([1, ""], {"weight": "x"}, 'row 3, column "x": "" is not a weight'),
        ([1, "heavy"], {"weight": "x"}, 'row 3, column "x": "heavy" is not a weight'),
        ([0], {"weight": "x"}, "every weight is 0"),
        ([1, ""], {"group": "x"}, 'row 3, column "x": "" is no group'),
        ([1, 2], {"group": "x"}, 'too few groups in column "x".*--no-test needs fewer'),
        ([1, ""], {"order_by": "x"}, 'row 3, column "x": "" is no time'),
        (["early", "late"], {"order_by": "x"}, '"early" cannot order the rows'),
        ([5], {"order_by": "x"}, 'too few different times in column "x"'),
    ],
)
def test_an_option_that_the_cells_do_not_suit_is_refused(table_of, cells, options, message):
    table = table_of(x=cells, size=SIZES, y="ab")
    with pytest.raises(InputError, match=message):
        prepare(table, describe(table, DatasetOptions(**options)))


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"folds": 0}, "folds"),
        ({"folds": 2.5}, "folds"),
        ({"folds": 3, "order_by": "t"}, "folds"),
        ({"group": "g", "order_by": "t"}, "order_by"),
        ({"no_test": True}, "no_test"),
        ({"kinds": ["x=text"]}, "kinds"),
    ],
)
def test_options_that_cannot_hold_name_their_field(options, field):
    with pytest.raises(InputError) as error:
        DatasetOptions.of(**options).check(has_test_file=True)
    assert list(error.value.fields) == [field]


def test_a_kind_follows_the_last_equals_sign():
    assert parse_kinds(["a=b=Text"]) == {"a=b": "text"}
    with pytest.raises(InputError, match="such as zip=categorical"):
        parse_kinds(["text"])


def test_weights_follow_their_rows_have_a_mean_of_one_and_are_no_feature(read, table_of):
    table = table_of(w=["1e300", "3e300"], size=SIZES, y="ab")
    profile = describe(table, DatasetOptions(weight="w"))
    folds = prepare(table, profile).encoded.folds
    assert [column.name for column in profile.features] == ["size"]
    assert row_weights(table, profile)[:2] == pytest.approx([0.5, 1.5])
    for fold in folds:
        assert fold.train.weights == pytest.approx((1 + 2 * fold.train.labels) / np.mean(1 + 2 * fold.train.labels))
        assert fold.validation.weights == pytest.approx(0.5 + fold.validation.labels)
    assert row_weights(read("size,y\n1,a\n", like=profile), profile) is None


def test_groups_match_as_categories_do_and_stay_whole(table_of):
    table = table_of(shop=[f"{word}{i}" for word in ("shop", "SHOP") for i in range(10)], size=SIZES, y="abc")
    dataset = prepare(table, describe(table, DatasetOptions(group="shop")))
    assert (len(dataset.test), len({cell.lower() for cell in dataset.test.text("shop")})) == (12, 2)


def test_the_latest_rows_are_tested_and_a_class_that_only_they_hold_is_named(table_of):
    days = [f"{day}/{month}/2024" for month in (3, 2, 1) for day in range(20, 0, -1)]
    table = table_of(day=days, y=["new", *"ab" * 30])
    dataset = prepare(table, describe(table, DatasetOptions(order_by="day")))
    assert (dataset.test.text("day"), dataset.parts.folds) == (days[:12], 1)
    assert dataset.profile.warnings[-1] == 'In this split, a class is never trained on: "new".'


def leaks(table, **options):
    return [warning for warning in describe(table, DatasetOptions(**options)).warnings if "the label away" in warning]


@pytest.mark.parametrize(
    ("leak", "label"),
    [
        (NOISE[0], NOISE[0] > 0.7),
        (np.where(NOISE[0] > 0.7, "2024-01-31", ""), NOISE[0] > 0.7),
        (np.array(list("uvwxyz"))[(NOISE[0] * 6).astype(int) % 6], (NOISE[0] * 6).astype(int) % 3),
        (NOISE[0], np.exp(9 * NOISE[0])),
    ],
)
def test_a_column_that_settles_the_label_is_named_until_it_is_dropped(table_of, leak, label):
    table = table_of(rows=300, leak=leak, other=NOISE[1], y=label)
    (warning,) = leaks(table)
    assert warning.startswith('Column "leak" gives') and warning.endswith("--drop leak.")
    assert leaks(table, drop=["leak"]) == []


def test_a_difference_of_two_columns_is_a_leak_and_a_good_predictor_is_not(table_of):
    columns = {"other": NOISE[2], "revenue": NOISE[0] * 100 + NOISE[1], "cost": NOISE[0] * 100}
    assert leaks(table_of(rows=300, **columns, y=NOISE[1]))[0].endswith("--drop revenue --drop cost.")
    assert leaks(table_of(rows=300, **columns, y=NOISE[1] + 0.2 * NOISE[3])) == []


def test_a_file_sorted_by_its_label_is_no_leak(table_of):
    assert leaks(table_of(rows=300, n=[1, 2], code=[f"c{i}" for i in range(250)], y="a" * 100 + "b" * 200)) == []


# The tables that the test knows, with each one's label. With None, Keirin chooses it.
LABELS = {
    **dict.fromkeys(["adult", "bank", "bikeshare", "churn", "concrete", "german-credit", "mammography", "phoneme"]),
    **dict.fromkeys(["diabetes130-test", "diabetes130-valid", "pima"]),
    "ames": "SalePrice",
    "blood": "Class",
    "california": "median_house_value",
    "card-default": "default",
    "energy": "Heating Load",
    "glass": "Type",
    "grid": "stabf",
    "insurance": "charges",
    "juice": "Purchase",
    "letter": "lettr",
    "mice": "class",
    "midwest": "Census_Region",
    "open-payments": "status",
    "parkinsons": "total_UPDRS",
    "poker": "CLASS",
    "salaries": "current_annual_salary",
    "telescope": "Class",
    "titanic": "Survived",
    "traffic": "traffic_volume",
    "wine": "quality",
}
DROPS = {"midwest": ["In_what_ZIP_code_is_your_home_located"]}  # one of its cells is "No home", which is refused


def test_of_the_public_tables_only_bikeshare_leaks():
    found = {
        name: leaks(read_table(path), label=LABELS[name], drop=DROPS.get(name, []))
        for path in shared_data("tables").iterdir()
        if (name := path.name.partition(".")[0]) in LABELS
    }
    assert found.pop("bikeshare")[0].endswith("--drop casual --drop registered.")
    assert not any(found.values())
