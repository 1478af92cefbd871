"""Spec files as editors, web pages and other programs leave them."""

import json

import pytest

from keirin.errors import InputError
from keirin.spec.files import read_spec_file

SPEC = {"positive": "élevé 🚲", "race": {"max_epochs": 9, "margin": 0.00001}}
YAML = "positive: élevé 🚲\nrace:\n  max_epochs: 9\n  margin: 0.00001\n"
SAVED = {
    "cr": YAML.replace("\n", "\r"),
    "dos end mark": YAML + "\x1a",
    "no-break spaces": YAML.replace(" ", "\u00a0"),
    "escaped json": json.dumps(SPEC),
    "json with tabs": json.dumps(SPEC, indent="\t", ensure_ascii=False),
    "json with comments": "// exported today\n" + json.dumps(SPEC, indent=2).replace("\n", "\n  // a note\n", 1),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "spec").write_bytes(text.encode())
        return read_spec_file(tmp_path / "spec")

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_spec_gives_the_same_values_however_it_was_saved(read, way):
    assert read(SAVED[way]) == SPEC


@pytest.mark.parametrize("value", ["007", "010", "1:30", "1:30.5"])
def test_no_value_is_read_in_base_8_or_60(read, value):
    assert read(f"positive: {value}\nseed: 0\ntime: 0.5") == {"positive": value, "seed": 0, "time": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("race:\n\tmax_epochs: 9\n", "line 2: .*no tabs here. Use spaces"),
        (f"```yaml\n{YAML}```\n", "line 1: .*code fence"),
        ('seed: 1\npositive: "yes\nmetric: auc\n', "quoted scalar, from line 2"),
        ("seed: 1\n---\nseed: 2\n", "line 2: .*expected a single document"),
        ("seed: 1\r\nmetric: a\0uc\r\n", "line 2: .*control character"),
        ('// a note\n{\n\t"seed": 1,\n\t"seed": 2\n}', 'line 4: .*"seed" is given twice'),
        ('{\n"seed": 1\n"keep": 2\n}', "line 3: .*expected ','"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_number_with_an_exponent_is_a_number_unless_it_is_quoted(tmp_path):
    (path := tmp_path / "spec.yaml").write_text("limits: {parameters: 1e5, size: 2.5e6}\nnames: [1e-3, '1e5']")
    assert read_spec_file(path) == {"limits": {"parameters": 100_000, "size": 2_500_000}, "names": [0.001, "1e5"]}
