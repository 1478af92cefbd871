"""Reads requests into checked arguments, and documents them from the same schemas."""

import codecs
import io
import json
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import flask_smorest
import msgspec
from flask import Request, current_app, g, request
from marshmallow import RAISE, ValidationError, fields
from webargs.flaskparser import FlaskParser
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType

from keirin import limits
from keirin.checks import StrictSchema, described, input_error, plain_text
from keirin.data.files.listing.write_tar import pack_files
from keirin.errors import InputError, printable

MULTIPART = "multipart/form-data"
LARGE_JSON_BYTES = 2**20

_BLOCK_BYTES = 2**16
_TOO_DEEP = f"The body's JSON is nested more than {limits.JSON_DEPTH} levels deep."


class _Parser(FlaskParser):
    DEFAULT_UNKNOWN_BY_LOCATION = dict.fromkeys(("json", "form", "query"), RAISE)

    def load_json(self, req: Request, schema: Any) -> Any:
        return _parse_few_values(json_body())

    def load_form(self, req: Request, schema: Any) -> Any:
        if req.mimetype not in (MULTIPART, "application/x-www-form-urlencoded"):
            raise UnsupportedMediaType(f"Send {MULTIPART}, as `curl -F file=@data.csv` does.")
        given = req.form.to_dict(flat=False) | req.files.to_dict(flat=False)
        lists = {name for name, field in schema.fields.items() if isinstance(field, tuple(self.KNOWN_MULTI_FIELDS))}
        for name, values in given.items():
            if name not in lists and len(values) > 1:
                raise ValidationError({name: ["Given more than once."]})
        return {name: values if name in lists else values[0] for name, values in given.items()}

    def handle_error(self, error: ValidationError, *_: Any, **__: Any) -> NoReturn:
        (messages,) = error.messages_dict.values()  # webargs nests them under the request's part
        raise input_error(messages)


class NewNameSchema(StrictSchema):
    name = fields.String(validate=plain_text, allow_none=True, metadata=described("null takes it back."))


class Blueprint(flask_smorest.Blueprint):  # type: ignore[misc]
    ARGUMENTS_PARSER = _Parser()


def json_body() -> bytes:
    """Whatever its Content-Type says: curl's `-d` calls JSON a form. One that is too crowded is not kept."""
    if "json_body" not in g:
        kept, count = io.BytesIO(), _containers()
        blocks = iter(partial(request.stream.read, _BLOCK_BYTES), b"")
        try:
            for block in blocks:
                count.add(block)
                kept.write(block)
                if kept.tell() > limits.JSON_BYTES:  # one that calls itself a form has been let in as an upload
                    raise RequestEntityTooLarge(f"This takes JSON, of at most {limits.JSON_BYTES >> 20} MiB.")
        except RequestEntityTooLarge:
            deque(blocks, maxlen=0)  # most clients read no answer before they have sent all
            raise
        g.json_body = kept.getvalue()
    body: bytes = g.json_body
    return body


def parse_json(body: bytes) -> Any:
    if len(body) > limits.JSON_CONTAINERS:
        _containers().add(body)
    try:
        document = json.loads(body) if body.strip() else {}
    except json.JSONDecodeError as error:
        raise BadRequest(f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise BadRequest(f"The body is not JSON: {error}.") from None
    level: list[Any] = [[document]]
    for _ in range(limits.JSON_DEPTH + 1):
        members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for children in members for child in children if isinstance(child, (dict, list))]
        if not level:
            return document
    raise InputError(_TOO_DEEP)


def without_rows(body: bytes) -> Any:
    """The document with an empty list for its rows, which would take many times their size in memory."""
    body = body.removeprefix(codecs.BOM_UTF8)
    if not body.strip() or json.detect_encoding(body) != "utf-8":
        return _parse_few_values(body)
    strict = body.replace(b"NaN", b"111").replace(b"Infinity", b"11111111")  # which Python's json writes and reads
    try:
        rows = msgspec.json.decode(strict, type=_Rows).rows
    except (msgspec.ValidationError, RecursionError):
        return _parse_few_values(body)
    except ValueError as error:
        raise BadRequest(f"The body is not JSON: {str(error).removeprefix('JSON is malformed: ')}.") from None
    start = strict.find(rows)
    return _parse_few_values(body[:start] + b"[]" + body[start + len(rows) :] if body.startswith(b"[", start) else body)


def _parse_few_values(body: bytes) -> Any:
    _Count(b",:[", limits.JSON_VALUES, "keys and values").add(body)
    return parse_json(body)


class _Rows(msgspec.Struct):
    rows: msgspec.Raw


class _Count:
    """Counts marks outside JSON's strings, before an object is made for each. In blocks, so that other threads run."""

    def __init__(self, marks: bytes, most: int, noun: str) -> None:
        self._marks, self._most, self._noun = marks, most, noun
        self._count, self._is_in_string, self._escape = 0, 0, b""

    def add(self, text: bytes) -> None:
        for start in range(0, len(text), _BLOCK_BYTES):
            block = (self._escape + text[start : start + _BLOCK_BYTES]).replace(b"\\\\", b"").replace(b'\\"', b"")
            self._escape, pieces = b"\\" * block.endswith(b"\\"), block.split(b'"')
            self._count += sum(map(b"".join(pieces[self._is_in_string :: 2]).count, self._marks))
            self._is_in_string = (self._is_in_string + len(pieces) - 1) % 2
            if self._count > self._most:
                problem = f"The body's JSON has more than {self._most:,} {self._noun}."
                raise RequestEntityTooLarge(f"{problem} Send less at a time.")


def _containers() -> _Count:
    return _Count(b"{[", limits.JSON_CONTAINERS, "lists and objects")


def scratch_folder() -> Path:
    """In the home, because the system's temporary folder is often held in memory."""
    folder: Path = current_app.extensions["settings"].folder("tmp")
    return folder


def upload_name(upload: FileStorage) -> str:
    """The name to use in messages. It never reaches a file system."""
    return printable((upload.filename or "").replace("\\", "/").rpartition("/")[2])[:200] or "the upload"


def a_file(given: Any) -> None:
    if not isinstance(given, FileStorage):
        raise ValidationError("Expected a file, not text. With curl, put @ before its name.")


@contextmanager
def packed(files: Sequence[FileStorage]) -> Iterator[FileStorage]:
    """One upload of all the files that a request holds."""
    with tempfile.TemporaryFile(dir=scratch_folder()) as archive:
        pack_files(((file.filename or "the upload", file.stream) for file in files), archive)
        archive.seek(0)
        yield FileStorage(archive, "the upload")
