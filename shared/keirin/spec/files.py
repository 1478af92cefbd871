"""Reads a job spec from a YAML or JSON file, and durations as people type them."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from keirin.data.charsets import as_text
from keirin.errors import InputError, quoted

_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BOOLEAN = "tag:yaml.org,2002:bool"
_INTEGER = "tag:yaml.org,2002:int"
_FLOAT = "tag:yaml.org,2002:float"
_WITH_EXPONENT = re.compile(r"[+-]?[0-9](\.[0-9]*)?[eE][+-]?[0-9]{1,2}")
_PASTED_SPACES = str.maketrans("\u00a0\u202f", "  ")
_JSON_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_ADVICE = {
    "\t": "YAML allows no tabs here. Use spaces",
    "`": "a code fence is not part of a spec. Remove the lines of ```",
}


class _SpecLoader(yaml.SafeLoader):
    """Refuses a repeated key, which would hide the first.

    Reads yes, no, on, off, 010 and 1:30 as the text they are, where YAML 1.1 has booleans, 8 and 90.
    Reads 1e5 as the number that it is in JSON, where YAML 1.1 has text.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {quoted(key.value)} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if tag == self.DEFAULT_SCALAR_TAG and implicit[0] and _WITH_EXPONENT.fullmatch(value):
            return _FLOAT
        is_word = tag == _BOOLEAN and value.lower() not in ("true", "false")
        is_code = tag in (_INTEGER, _FLOAT) and re.search(r"^[+-]?0\d+$|:", value)
        return self.DEFAULT_SCALAR_TAG if is_word or is_code or tag.endswith(":timestamp") else tag


def read_spec_file(path: Path) -> dict[str, Any]:
    try:
        text = _tidied(as_text(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: cannot read the spec: {error.strerror}.") from None
    try:
        spec = _parse(text)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{place}: not valid YAML or JSON: {_in_words(error, text)}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"the control character {quoted(chr(error.character))} has no place in a spec"
        raise InputError(f"{path}, line {line}: not a YAML or JSON file: {problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{path}: not a YAML or JSON file.") from None
    if spec is None:
        raise InputError(f"{path}: the spec is empty.")
    if not isinstance(spec, dict):
        raise InputError(f"{path}: a spec holds keys with values, such as `race: {{max_epochs: 9}}`.")
    return spec


def parse_seconds(text: str) -> float:
    """Read `90`, `90s`, `5m`, `1.5h` or `1h30m`."""
    part = rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(sorted(_SECONDS_IN, key=len, reverse=True))})\s*"
    rest, seconds = text.strip().lower(), 0.0
    while match := re.match(part, rest):
        seconds += float(match[1]) * _SECONDS_IN[match[2]]
        rest = rest[match.end() :]
        if not match[2]:
            break
    if rest or seconds <= 0:
        raise InputError(f"{quoted(text)} is not a length of time. Write it like 90s, 5m or 1h.")
    return seconds


def _tidied(text: str) -> str:
    """Undo what editors and web pages do to a text. Every line keeps its number."""
    text = re.sub(r"\r\n?", "\n", text).removesuffix("\x1a").translate(_PASTED_SPACES)
    uncommented = _JSON_COMMENT.sub("", text)
    # JSON may be indented with tabs, and a mistake in it is reported by the YAML parser.
    return uncommented.replace("\t", " ") if uncommented.lstrip().startswith("{") else text


def _parse(text: str) -> Any:
    # Not left to YAML, which splits an escaped pair such as \ud83d\ude00.
    with suppress(ValueError):
        return json.loads(text, object_pairs_hook=_without_repeats)
    return yaml.load(text, _SpecLoader)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")  # the YAML parser then finds its line
    return mapping


def _in_words(error: yaml.MarkedYAMLError, text: str) -> str:
    at = error.problem_mark.index if error.problem_mark else len(text)
    if advice := _ADVICE.get(text[at : at + 1]):
        return advice
    if error.context and error.context_mark:  # an unclosed quote or bracket is noticed far from where it opens
        return f"{error.problem} ({error.context}, from line {error.context_mark.line + 1})"
    return str(error.problem)
