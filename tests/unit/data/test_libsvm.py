import gzip

import pytest

from keirin.data.profiling.describe import describe
from keirin.data.reading import scratch
from keirin.errors import InputError

SPARSE = "+1 1:0.5 7:2\n-1 3:1e-3\n-1\n" * 5
FIELDS = "1 0:1 5:0.5 9:1\n0 1:1 5:0.25 8:1.0\n" * 6


def cells(table):
    return {name: table.text(name)[:3] for name in table.names}


@pytest.mark.parametrize(
    "content",
    [
        SPARSE,
        SPARSE.replace(" ", "\t"),
        SPARSE.replace("\n", " \r\n"),
        "# By Ann\n" + SPARSE.replace("\n", " # a: b\n"),
        SPARSE.encode("utf-16"),
        gzip.compress(SPARSE.encode()),
    ],
    ids=["plain", "tabs", "crlf", "comments", "utf-16", "gzip"],
)
def test_an_absent_entry_is_zero_and_the_label_comes_last(read, content):
    table = read(content)
    assert list(cells(table).items()) == [
        ("feature_1", ["0.5", "0", "0"]),
        ("feature_3", ["0", "1e-3", "0"]),
        ("feature_7", ["2", "0", "0"]),
        ("label", ["+1", "-1", "-1"]),
    ]
    assert (len(table), table.warnings) == (15, ())


def test_a_later_sparse_file_may_have_other_indices_and_no_label(read):
    table = read("3:4 9:1\n\n1:2\n", like=describe(read(SPARSE)))
    assert cells(table) == {"feature_1": ["0", "0", "2"], "feature_3": ["4", "0", "0"], "feature_7": ["0", "0", "0"]}
    assert "row 1 has index 9" in table.warnings[0]


def test_a_field_gives_whichever_of_its_ids_and_values_vary_in_training(read):
    table = read(FIELDS)
    assert table.format["kinds"] == {"field_1": "categorical", "field_2:value": "numeric", "field_3": "categorical"}
    assert (table.text("field_2:value")[:2], table.warnings) == (["0.5", "0.25"], ())
    later = read("1:7 6:0.75 9:1\n", like=describe(table))
    assert cells(later) == {"field_1": ["1"], "field_2:value": ["0.75"], "field_3": ["9"]}


def test_a_short_row_that_turns_fields_into_a_sparse_file_is_named(read):
    table = read(FIELDS * 10 + "1 0:1\n")
    assert "fields" not in table.format
    assert "row 121 does not have 3 entries" in table.warnings[0]


def test_a_later_file_must_have_every_field(read):
    with pytest.raises(InputError, match="row 2 has 2 entries, but the training file has 3"):
        read("1 0:1 5:1 9:1\n1 0:1 9:1\n", like=describe(read(FIELDS)))


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("1 1:2 2:3\n0 1:4 2:5\n", "feature_1"),
        ("1 1:1 2:1\n0 2:1 3:1\n", "feature_1"),
        ("1 0:1 0:1\n0 1:1 0:1\n", "field_1"),
        ("1\n0\n0 1:2\n", "feature_1"),
        ("1\t10:30\n2\t11:45\n", "column_1"),
        ("1\t1:23.4\n2\t1:25.0\n", "column_1"),
        ("1 1:23.4\n2 1:25.0\n", "feature_1"),
        ("1,2024-01-31 10:30:00.5\n2,2024-01-31 11:45:00Z\n", "column_1"),
        ("round\tscore\n1\t3:1\n2\t0:2\n", "round"),
        ("2024:Q1\n2024:Q2\n", "2024:Q1"),
        ("Report 10:30\na,b\n1,2\n", "a"),
        ("at\n10:30\n11:45\n", "at"),
        ("ham\tat 7:30 then\nspam\t1:1 offer now\n" * 5, "column_1"),
    ],
)
def test_the_form_is_told_from_the_content(read, content, first):
    assert read(content).names[0] == first


def test_what_is_left_out_is_told_and_a_row_without_a_label_stays(read):
    table = read("1 qid:1 1:2\n\n2:1 3:1\n\n")
    assert (table.text("label"), table.row_numbers.tolist()) == (["1", ""], [1, 3])
    assert "qid" in table.warnings[0]
    assert "row 2 is empty" in table.warnings[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SPARSE + "1 2:1 3:x\n", 'row 16, item 3: "3:x" is not a libsvm entry'),
        (SPARSE + "1 2 3:1\n", 'row 16, item 2: "2" is not a libsvm entry'),
        ("1 0:3:1 1:8:1\n", 'row 1, item 2: "0:3:1" is not a libsvm entry'),
        ("1,2 1:1\n", 'row 1, item 1: "1,2" is several labels'),
        (SPARSE + "1 2:1 2:1\n", "row 16 gives index 2 twice"),
        ("1:1 2:1\n", "no labels"),
        ("1 " + " ".join(f"{i}:1" for i in range(10_001)) + "\n0 1:1\n", "more than 10,000 columns"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=rf"^data\.csv.*{message}"):
        read(content)


def test_a_sparse_file_of_too_many_cells_is_refused(read, monkeypatch):
    monkeypatch.setattr(scratch, "MOST_CELLS", 40)
    with pytest.raises(InputError, match="more than 40 cells"):
        read(SPARSE)
