import gzip
import random

import pytest

from keirin.data.options import DatasetOptions
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError

CLEAN = "name,size,kind\nAnn,1.5,a\nBo,2,b\nCy,3,a\n"
CELLS = {"name": ["Ann", "Bo", "Cy"], "size": ["1.5", "2", "3"], "kind": ["a", "b", "a"]}


def cells(table):
    return {name: table.text(name) for name in table.names}


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "dos end mark": CLEAN + "\x1a",
    "blank lines around": f"\n\n{CLEAN}\n \n",
    "empty rows below": CLEAN + ",,\n,,\n",
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "padding": CLEAN.replace(",", "\u00a0, "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "padded quotes": '"' + CLEAN.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "single quotes": "'" + CLEAN.replace(",", "','").replace("\n", "'\n'")[:-1],
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")},
}


@pytest.mark.parametrize("way", SAVED)
def test_an_ordinary_file_gives_the_same_cells_however_it_was_saved(read, way):
    table = read(SAVED[way])
    assert cells(table) == CELLS
    assert table.warnings == ()


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Fruit, 2024\n\n" + CLEAN, "starts at line 3"),
        ("Fruit,,\n,,\n" + CLEAN, "starts at line 3"),
        ('# by Ann, Bo, Cy\n# 5" apart\n' + CLEAN, "starts at line 3"),
        ("Exported,today\nBy,Ann\n\n" + CLEAN, "starts at line 4"),
        (CLEAN.replace("Bo", ",,\nBo"), "row 3 is empty"),
        (CLEAN.replace("Bo", "  \nBo"), "row 3 is empty"),
        (CLEAN.replace("Cy", "name,size,kind\nCy"), "row 4 repeats the header"),
        (CLEAN + "Total,6.5,\n", "row 5 holds totals"),
    ],
)
def test_lines_that_hold_no_data_are_left_out_with_a_warning(read, content, warning):
    table = read(content)
    assert cells(table) == CELLS
    assert [warning in text for text in table.warnings] == [True]


def test_a_row_named_total_stays_if_nothing_adds_up(read):
    assert len(read(CLEAN + "Total,4,b\n")) == 4


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(read):
    assert read('Title\n\na,b\n"x\ny",1\n\nz,2\n').row_numbers.tolist() == [4, 6]


@pytest.mark.parametrize("form", ["£{}.50", "{}°C", "{} €", "{} m²"])
def test_an_english_table_whose_only_other_characters_are_signs_is_read_as_cp1252(read, form):
    rows = [f"{('London', 'Leeds', 'York')[n % 3]},{('basic', 'premium')[n % 2]},{form.format(n)}" for n in range(40)]
    table = read("\n".join(["city,plan,value", *rows]).encode("cp1252"))
    assert (table.format["encoding"], table.text("value")[7]) == ("cp1252", form.format(7))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Café", "Müller", "it’s 5 €", "Ærø"]),
        ("cp1252", ["Conceição"]),
        ("mac-roman", ["Besançon", "Orléans", "Nîmes"]),
        ("cp1250", ["Łódź", "Kraków", "Wrocław"]),
        ("cp1251", ["Москва", "Казань", "да"]),
        ("cp1253", ["Αθήνα", "Πάτρα", "Θεσσαλονίκη"]),
        ("cp932", ["東京", "大阪", "なごや"]),
        ("gbk", ["北京", "上海", "广州"]),
        ("cp949", ["서울", "부산", "대구"]),
        ("cp950", ["台北", "高雄", "臺中"]),
    ],
)
def test_a_windows_code_page_is_recognised_and_the_guess_is_told(read, encoding, words):
    table = read(("n,word\n" + "".join(f"1,{word}\n" for word in words)).encode(encoding))
    assert table.text("word") == words
    assert table.format["encoding"] == {"gbk": "gb18030"}.get(encoding, encoding)
    assert table.warnings == (
        f'data.csv is not UTF-8, and is read as {table.format["encoding"]}. If "{words[0]}" looks wrong, '
        "name the file's encoding with --encoding, or save it as UTF-8.",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_unicode_is_recorded_under_one_name_with_or_without_its_mark(read, encoding, mark):
    table = read((mark + CLEAN.replace("Ann", "Åsa")).encode(encoding))
    assert (table.text("name")[0], table.format["encoding"], table.warnings) == ("Åsa", encoding, ())


@pytest.mark.parametrize("word", ["é", "東", "MZ€", "+AGE-", "<meta charset=cp1251>", "<meta charset=cp1251>é"])
def test_valid_utf8_is_never_taken_for_anything_else(read, word):
    table = read(f"n,word\n1,a\n2,{word}")
    assert (table.text("word"), table.format["encoding"], table.warnings) == (["a", word], "utf-8", ())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251", "utf-16-le"])
def test_the_first_letter_beyond_ascii_may_come_late(read, encoding):
    table = read(("n,word\n" + "1,abcdefg\n" * 500_000 + "2,Москва\n").encode(encoding))
    assert (table.text("word")[-1], table.format["encoding"]) == ("Москва", encoding)


@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_a_sample_that_ends_inside_a_character_is_still_utf8(read, padding):
    assert read(f"n,word{padding}\n" + f"1,{'東' * 1000}\n" * 100).format["encoding"] == "utf-8"


@pytest.mark.parametrize(
    ("given", "recorded"),
    [("Windows-1257", "cp1257"), ("KOI8_R", "koi8-r"), ("iso2022_jp", "iso2022_jp"), ("UTF16", "utf-16")],
)
def test_a_named_encoding_is_obeyed_without_a_warning(read, given, recorded):
    word = "Rīga" if recorded == "cp1257" else "да"
    table = read(f"n,word\n1,{word}\n".encode(given), encoding=given)
    assert (table.text("word"), table.format["encoding"], table.warnings) == ([word], recorded, ())


def test_a_byte_order_mark_is_no_part_of_the_header_when_utf8_is_named(read):
    assert cells(read(CLEAN.encode("utf-8-sig"), encoding="utf8")) == CELLS


@pytest.mark.parametrize("saved", ["koi8-r", "utf-8", "utf-16"])
def test_a_later_file_has_the_code_page_of_the_training_file_unless_it_is_unicode(read, saved):
    trained = describe(read(("word,label\n" + "да,a\nнет,b\nда,b\n" * 20).encode("koi8-r"), encoding="koi8-r"))
    table = read("word,label\nда,a\n".encode(saved), like=trained)
    assert (table.text("word"), table.warnings) == (["да"], ())


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "unicode_escape", "undefined", "utf\0", 1252.5])
def test_a_name_that_is_no_text_encoding_is_refused(read, name):
    with pytest.raises(InputError, match=r'^encoding: ".+" is not a text encoding\. Give a name such as utf-8'):
        read(CLEAN, encoding=name)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("a,b\n1,é\n2,ü\n".encode() + b"3,\xff\n", "utf-8", "line 4: the text is not valid UTF-8"),
        (b"a,b\r\n1,\x81\r\n", "cp1252", "line 2: the text is not valid CP1252"),
        (CLEAN.encode(), "utf-16", "line 1: the text is not valid UTF-16"),
        (("a,b\n" + "1,é\n" * 60_000).encode() + b"3,\xff\n", None, "line 60002: the text is not valid UTF-8"),
    ],
    ids=["utf-8", "cp1252", "utf-16", "detected"],
)
def test_bytes_that_do_not_decode_are_refused_with_their_line(read, content, encoding, message):
    with pytest.raises(InputError, match=rf"^data\.csv, {message}\. Fix the line, or name .* --encoding\.$"):
        read(content, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1,2\n3,4\n", ["column_1", "column_2"]),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"]),
        ("?,x\n1,y\n2,x\n", ["column_1", "column_2"]),
        ("red,a\nblue,b\n" * 10, ["column_1", "column_2"]),
        ("colour,kind\n" + "red,a\nblue,b\n" * 10, ["colour", "kind"]),
        ("name,tags\nAnn,a|b|c\nBo,d|e|f\n", ["name", "tags"]),
        ("id,2019,2020\n1,3,4\n2,5,6\n", ["id", "2019", "2020"]),
        ("0,1,2\n1.5,2,3\n4,5,6\n", ["0", "1", "2"]),
        (",a,a,A,a_2\n1,2,3,4,5\n", ["column_1", "a", "a_3", "A", "a_2"]),
        ("# children,age\n1,2\n3,4\n", ["# children", "age"]),
    ],
)
def test_columns_get_their_names_from_the_header_or_their_position(read, content, names):
    assert read(content).names == names


def test_a_first_row_that_may_not_be_a_header_gets_a_warning(read):
    assert "could be a header or a row" in read("oops,2,7\n1,2,3\n4,5,6\n").warnings[0]


def test_a_word_over_sentences_is_surely_a_header(read):
    rows = "".join(f"this is message {letter},{letter}|z\n" for letter in "abcdefghijkl")
    table = read(f"text,topics\n{rows}")
    assert (table.names, table.warnings) == (["text", "topics"], ())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a,b\n1,"x, ""y""\nz"\n2,w\n', ['x, "y"\nz', "w"]),
        ('a,b\n1,"x \\"y\\", z"\n2,w\n', ['x "y", z', "w"]),
        ("a,b\n1,'x, y'\n2,'z'\n", ["x, y", "z"]),
        ("a,b\n1,5\" nail\n2,'tis\n", ['5" nail', "'tis"]),
        ('a,b\n1,"x\n2,y\n3,"z"\n', ['"x', "y", "z"]),
        ('a\tb\n1\t"x\n2\ty\n3\tz"\n', ['"x', "y", 'z"']),
    ],
)
def test_quotes_enclose_cells_and_stray_ones_swallow_no_rows(read, content, expected):
    assert read(content).text("b") == expected


def test_a_quoted_cell_that_looks_like_several_rows_gets_a_warning(read):
    assert "line 2: a quoted cell runs over" in read('a,b\n1,"x\n2,y\n3,z"\n4,w\n').warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "has a header but no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: the row has 2 cells, but the header has 3"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: the row has 3 cells, but the header has 2"),
        ('a,b\n1,"x\ny"\n2,3,4\n', "line 4: the row has 3 cells"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2: the row has 2 cells, but line 1 has 3"),
        ("a;b\n1,5;x\n2,5;y\n3,5\n", "line 4: the row has 1 cell"),
        ("n,name,note\n1,Ann,\n2,Smith, Bo,\n3,Cy,x\n", "line 3: the row has 4 cells"),
        ('a,b\n1,"x"\n2,"y', "line 3: the file ends inside a quoted cell"),
        (gzip.compress(CLEAN.encode())[:-10], "truncated gzip"),
        (b"\x1f\x8b" + bytes(30), "damaged gzip"),
        (b"PAR1\x15\x04", "a Parquet file that is damaged"),
        ("<!DOCTYPE html><html>", "HTML"),
        (random.Random(0).randbytes(3000), "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_or_foreign_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"^data\.csv.*{message}"):
        read(content)


def test_a_ragged_row_far_down_is_named_by_its_line(read):
    with pytest.raises(InputError, match="line 50002:"):
        read("a,b\n" + "100,200\n" * 50_000 + "3\n4,5\n")


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv does not exist"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_a_header_alone_is_an_empty_table_beside_a_training_file(read, trained):
    table = read("size;colour;ripe\n", like=trained)
    assert (len(table), table.names) == (0, ["size", "colour", "ripe"])


@pytest.mark.parametrize("row", ["1,5;Red;no", "1,5;Red;no;A", "1,5;Red;no;;", "1.5,Red,no", "1,5\tRed\tno"])
def test_one_row_without_a_header_takes_the_training_files_names(read, trained, row):
    table = read(row, like=trained)
    assert table.names[:3] == ["size", "colour", "ripe"]
    assert table.text("colour") == ["Red"]


def test_a_file_without_a_header_must_have_the_training_files_width(read, trained):
    with pytest.raises(InputError, match="2 columns, but the training data has 4, or 3 without the label"):
        read("1;2\n3;4\n", like=trained)


def test_an_empty_last_row_of_a_prediction_file_is_not_left_out_silently(read, trained):
    assert "row 3 is empty" in read("size;colour;ripe\n1;Red;no\n;;\n", like=trained).warnings[0]


def test_a_blank_line_in_a_lone_column_is_an_empty_cell(read):
    assert read('x\n\n1\n\n2\n""\n\n').text("x") == ["", "1", "", "2", ""]


def test_many_comment_lines_of_another_style_are_a_title_too(read):
    assert cells(read("% note\r\n" * 40 + CLEAN)) == CELLS


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Win a prize, call now\n", ["Win a prize, call now"]),
        ("Yes, please\nNo, thanks\nWell, maybe\n", ["Yes, please", "No, thanks", "Well, maybe"]),
        ("See you\nOne, two, three; four\n", ["See you", "One, two, three; four"]),
        ("spam,call now\nham,see you\n", ["call now", "see you"]),
        ("spam;call, now\n", ["call, now"]),
    ],
)
def test_a_line_of_text_is_cut_only_where_a_label_stands_before_it(read, separator, content, texts):
    rows = (f"{['ham', 'spam'][i % 2]}{separator}these are the words of message {i}\n" for i in range(60))
    like = describe(read("".join(rows)), DatasetOptions(label="column_1"))
    assert read(content, like=like).column("column_2").to_pylist() == texts
