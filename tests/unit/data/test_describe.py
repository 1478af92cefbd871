import json

import pytest
from msgspec import convert

from keirin.data.options import DatasetOptions
from keirin.data.profile import Profile
from keirin.data.profiling.describe import describe
from keirin.errors import InputError

SIZES = [f"{i}.5" for i in range(60)]


@pytest.mark.parametrize(
    ("cells", "kind", "missing"),
    [
        (SIZES, "numeric", 0),
        ([0, 1], "numeric", 0),
        ([1, 2, "?", "", "NA", "None", "-", "#DIV/0!", "inf", "NaN"], "numeric", 48),
        (["$1,200.50", "($3.00)"], "numeric", 0),
        (range(1000, 61_000, 1000), "numeric", 0),
        (["Yes", "no", "YES", ""], "boolean", 15),
        (["True", "False", "None"], "boolean", 20),
        (["T", "N"], "categorical", 0),
        (["red", "blue", "?", "NA"], "categorical", 30),
        (["None", "Mild", "Severe"], "categorical", 0),
        (["EU", "NA", "APAC"], "categorical", 0),
        ([*range(3)] * 6 + [0, "3+"], "categorical", 0),
        (["x", ""], "categorical", 30),
        (["2024-01-01", "2024-01-02", "", "NaT"], "date", 30),
        ([f"{day % 28 + 1}/3/2024 {day % 24}:30" for day in range(60)], "date", 0),
        (["2024-01-01"], "constant", 0),
        (["1.2.10", "1.3.0", "2.0.1"], "categorical", 0),
        ([f"Smith, Mr. John no. {i}" for i in range(60)], "text", 0),
        ([f"这个产品非常好用{chr(0x4E00 + i)}" for i in range(60)], "text", 0),
        (["Bank transfer by standing order every month", "Mailed check"], "categorical", 0),
        ([f"STON/O2. {i}" for i in range(60)], "identifier", 0),
        ([f"C-{i}" for i in range(60)], "identifier", 0),
        (range(1, 61), "identifier", 0),
        ([7, "7.0"], "constant", 0),
        (["a", "A"], "constant", 0),
        ([""], "constant", 60),
    ],
)
def test_a_columns_kind_follows_its_cells(table_of, cells, kind, missing):
    profile = describe(table_of(x=cells, size=SIZES, y="ab"))
    ignored = kind in ("identifier", "constant")
    column = profile.columns[0]
    assert (column.kind, column.missing, column.role) == (kind, missing, "ignored" if ignored else "feature")
    assert any('"x" is ignored' in warning for warning in profile.warnings) == ignored


def test_a_nearly_empty_column_is_not_called_an_id(table_of):
    (warning,) = describe(table_of(pool=["Ex", "Fa", "Gd", *[""] * 57], size=SIZES, y="ab")).warnings
    assert warning.startswith('Column "pool" is ignored: it is empty in most rows')


@pytest.mark.parametrize(("name", "kind"), [("user_id", "identifier"), ("UserID", "identifier"), ("paid", "numeric")])
def test_distinct_whole_numbers_are_an_identifier_if_their_name_says_so(table_of, name, kind):
    assert describe(table_of(**{name: range(900, 0, -7)}, size=SIZES, y="ab")).columns[0].kind == kind


def test_a_stray_word_among_numbers_is_named_and_can_be_dropped(table_of):
    table = table_of(tenure=[*SIZES[:8], "12 months", *SIZES], size=SIZES, y="ab")
    with pytest.raises(InputError) as error:
        describe(table)
    assert str(error.value) == (
        'data.csv, row 10, column "tenure": "12 months" is not a number. Fix the cell or pass --drop tenure.'
    )
    assert describe(table, DatasetOptions(drop=[" Tenure"])).columns[0].role == "dropped"


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([*SIZES[:25], *"abcde"], '"a" in row 27 is not'),
        (["$1", "€2"], "mixes $ and €"),
        ([1, 2, "1e999"], "is not finite"),
    ],
)
def test_a_reading_that_loses_something_gets_a_warning(table_of, cells, warning):
    assert warning in describe(table_of(x=cells, y="ab")).warnings[0]


@pytest.mark.parametrize(
    ("labels", "task", "expected", "classes"),
    [
        (["yes", "no"], None, "binary", ["no", "yes"]),
        ([0.5, 1.5], None, "binary", ["0.5", "1.5"]),
        ([10, 2, -1], None, "multiclass", ["-1", "2", "10"]),
        ([10, 2, -1], "regression", "regression", []),
        ([0.5, 1, 2], None, "regression", []),
        (range(21), None, "regression", []),
        (range(21), "classification", "multiclass", [str(i) for i in range(21)]),
        (["None", "Mild", "Severe"], None, "multiclass", ["Mild", "None", "Severe"]),
        (["NA", "EU"], "binary", "binary", ["EU", "NA"]),
        (["True", "False", "None"], None, "binary", ["False", "True"]),
        (["+", "-"], None, "binary", ["+", "-"]),
    ],
)
def test_the_label_decides_the_task_unless_one_is_given(table_of, labels, task, expected, classes):
    profile = describe(table_of(size=SIZES, y=labels), DatasetOptions(task=task))
    assert (profile.label, profile.task, list(profile.classes)) == ("y", expected, classes)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["Yes", "yes", "Yes", "No"], {"No": 15, "Yes": 45}), (["1", "1.0", "1", "0"], {"0": 15, "1": 45})],
)
def test_spellings_of_one_class_merge_under_the_commonest(table_of, labels, classes):
    profile = describe(table_of(size=SIZES, y=labels))
    assert profile.classes == classes
    assert "count as one class" in profile.warnings[0]


def test_rows_without_a_label_are_counted(table_of):
    profile = describe(table_of(y=["a", "b", "", "NA"], size=SIZES), DatasetOptions(label="Y"))
    assert (profile.rows, profile.unlabelled, profile.classes) == (60, 30, {"a": 15, "b": 15})
    assert "row 4" in profile.warnings[0]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("ab", {"label": "sise"}, 'no column "sise". Did you mean "size"'),
        ("ab", {"drop": ["sise"]}, 'no column "sise". Did you mean "size"'),
        ("ab", {"drop": ["y"]}, "is the label, so it cannot be dropped"),
        ("ab", {"drop": ["size"]}, "no usable feature"),
        ("ab", {"task": "regresion"}, 'Did you mean "regression"'),
        ("ab", {"task": "regression"}, 'row 2, column "y": "a" is not a number'),
        ("abc", {"task": "binary"}, "has 3 classes"),
        (SIZES, {"task": "multiclass"}, "a different number in nearly every row"),
        ([*SIZES[1:], "high"], {}, 'row 61, column "y": "high" is not a number'),
        ("aA", {}, "only one value"),
        ([3], {"task": "regression"}, "only one value"),
        ([f"id{i}" for i in range(60)], {}, "a different value in nearly every row"),
        (["a", "b", *[""] * 18], {}, "at least 10 labelled rows"),
    ],
)
def test_a_table_that_cannot_be_trained_on_is_refused(table_of, labels, options, message):
    with pytest.raises(InputError, match=message):
        describe(table_of(size=SIZES, y=labels), DatasetOptions(**options))


def test_more_than_ten_thousand_classes_are_refused(read):
    with pytest.raises(InputError, match="10,001 classes"):
        describe(read("x,y\n" + "".join(f"{i % 7},c{i // 2}\n" for i in range(20_002))))


def test_a_file_with_an_unknown_separator_is_refused_as_one_column(read):
    with pytest.raises(InputError, match="only one column"):
        describe(read("a b\n" + "1 2\n" * 20))


def test_a_profile_survives_json(trained):
    assert convert(json.loads(json.dumps(trained.to_json())), Profile) == trained
    assert trained.format.items() >= {"encoding": "utf-8", "separator": ";", "header": True, "decimal": ","}.items()
