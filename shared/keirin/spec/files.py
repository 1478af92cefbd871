"""Reads a job spec from a YAML or JSON file, and durations as people type them."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from keirin.errors import InputError, quoted

_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BOOLEAN = "tag:yaml.org,2002:bool"


class _SpecLoader(yaml.SafeLoader):
    """Refuses a repeated key, which would hide the first; reads yes, no, on and off as the words they are."""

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
        is_word = tag == _BOOLEAN and value.lower() not in ("true", "false")
        return self.DEFAULT_SCALAR_TAG if is_word or tag.endswith(":timestamp") else tag


def read_spec_file(path: Path) -> dict[str, Any]:
    try:
        text = _decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read the spec: {error.strerror}.") from None
    try:
        spec = _parse(text)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{place}: not valid YAML or JSON: {error.problem}.") from None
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


def _decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))  # UTF-8, 16 or 32, with or without a BOM
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _parse(text: str) -> Any:
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON is YAML, except that it may be indented with tabs
    return yaml.load(text, _SpecLoader)
