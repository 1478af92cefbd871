"""The Open Inference Protocol's request and response, from and to rows. A column is an input."""

import base64
import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from numpy.typing import NDArray
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import BadRequest

from keirin import limits
from keirin.errors import InputError, printable, quoted, suggest
from keirin.model.manifest import Manifest
from keirin.model.question import Question
from keirin.model.sent_data import Answer, TooLargeError, most_rows
from keirin_api.model_server import tensors
from keirin_api.model_server.served_model import ServedModel, as_json, saved
from keirin_api.model_server.tensors import BYTES, NUMBERS, Parameters, Tensor
from keirin_api.parsing import packed, parse_json
from keirin_api.prediction_bodies import Upload, question_of

VERSION = "1"  # of the model
JSON_LENGTH = "Inference-Header-Content-Length"
_LENGTH = re.compile("[0-9]{1,12}")

Inputs = dict[str, NDArray[Any]]


class _Wanted(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class _Request(msgspec.Struct):
    inputs: list[Tensor]
    id: str | None = None
    parameters: Parameters | None = None
    outputs: list[_Wanted] | None = None


class Inference:
    """One request. `json_length` is that header's value, if binary data follows the JSON."""

    def __init__(self, body: bytes, json_length: str | None) -> None:
        length = len(body) if json_length is None else int(json_length) if _LENGTH.fullmatch(json_length) else -1
        if not 0 <= length <= len(body):
            raise BadRequest(f"{JSON_LENGTH} must be a number of bytes, and at most the body's {len(body):,}.")
        try:
            self._sent, self._binary = msgspec.convert(parse_json(body[:length]), _Request), memoryview(body)[length:]
        except msgspec.ValidationError as error:
            raise InputError(f"The body is not an inference request: {printable(str(error))}.") from None
        except UnicodeError:
            raise InputError("The body is not an inference request: a key or a name is not valid Unicode.") from None
        if not self._sent.inputs:
            raise InputError("inputs: There is none. Send one for each column.")
        if (n_columns := sum(math.prod(one.shape[1:]) for one in self._sent.inputs)) > limits.COLUMNS:
            raise InputError(f"inputs: {n_columns:,} columns were sent, and a table may have {limits.COLUMNS:,}.")
        self.n_rows, self.question = self._sent.inputs[0].shape[0], question_of(self._sent.parameters or {})

    def answer(self, model: ServedModel) -> tuple[bytes, dict[str, str]]:
        """The response's body and headers."""
        manifest, question = model.manifest, self.question
        question.check(manifest)
        if self.n_rows > (most := most_rows(question)):
            raise TooLargeError(f"inputs: {self.n_rows:,} rows were sent, and one request takes {most:,}.")
        if manifest.kind == "table":
            answer = model.answer(_rows(self._inputs(as_text=True), manifest), question)
        else:
            with (
                packed(_files(self._inputs(as_text=False))) as archive,
                saved(Upload(archive.stream, "The input")) as file,
            ):
                answer = model.answer(file, question)
        outputs, binary = self._chosen(outputs_of(manifest, question, answer["predictions"]))
        response = {"model_name": model.name, "model_version": VERSION, "outputs": msgspec.to_builtins(outputs)}
        response |= {} if self._sent.id is None else {"id": self._sent.id}
        response |= {"parameters": {"warnings": "\n".join(answer["warnings"])}} if "warnings" in answer else {}
        head = as_json(response)
        if not binary:
            return head, {"Content-Type": "application/json"}
        return b"".join([head, *binary]), {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(head))}

    def _inputs(self, *, as_text: bool) -> Inputs:
        sent, inputs = self._sent.inputs, Inputs()
        for tensor, values in zip(sent, tensors.values_of(sent, self._binary, as_text=as_text), strict=True):
            if tensor.name in inputs:
                raise InputError(f"The input {quoted(tensor.name)} is given twice. Remove one.")
            if len(values) != self.n_rows:
                first = f"{quoted(sent[0].name)} has {self.n_rows:,}"
                raise InputError(f"The input {quoted(tensor.name)} has {len(values):,} rows, and {first}.")
            inputs[tensor.name] = values
        return inputs

    def _chosen(self, offered: Iterator[Tensor]) -> tuple[list[Tensor], list[bytes]]:
        """The outputs that were asked for, or else all, and the data of those that are to be binary."""
        sent, by_name, outputs, binary = self._sent, {tensor.name: tensor for tensor in offered}, [], []
        for wanted in {one.name: one for one in sent.outputs or map(_Wanted, by_name)}.values():
            if (tensor := by_name.get(wanted.name)) is None:
                raise InputError(f"outputs: There is no {quoted(wanted.name)}. {suggest(wanted.name, by_name)}")
            if (wanted.parameters or {}).get("binary_data", (sent.parameters or {}).get("binary_data_output")):
                tensor, content = tensors.as_binary(tensor)
                binary.append(content)
            outputs.append(tensor)
        return outputs, binary


def _rows(inputs: Inputs, manifest: Manifest) -> list[Any]:
    """One input with several columns has them in the order of the model's inputs, or of its training file."""
    (first, *others), names = inputs.values(), [column.name for column in manifest.columns]
    if not others and first.ndim == 2 and (first.shape[1] != 1 or len(names) == 1):
        rows: list[Any] = first.tolist()
        return [dict(zip(names, row, strict=True)) for row in rows] if first.shape[1] == len(names) else rows
    for name, values in inputs.items():
        if values.shape[1:] not in ((), (1,)):
            raise InputError(f"The input {quoted(name)} has the shape {list(values.shape)}. Give one value a row.")
    return [dict(zip(inputs, row, strict=True)) for row in zip(*(one.flat for one in inputs.values()), strict=True)]


def _files(inputs: Inputs) -> list[FileStorage]:
    """Named by their place. JSON cannot hold bytes, so there each file is in base64."""
    (first, *others), files = inputs.values(), []
    if others or not first.size:
        raise InputError("inputs: This model takes files. Send one input of BYTES, with a file in each value.")
    if first.size > limits.FILES_PER_REQUEST:
        raise TooLargeError(f"One request takes {limits.FILES_PER_REQUEST} files. Send more as a zip.")
    for number, value in enumerate(first.flat, start=1):
        try:
            content = value if isinstance(value, bytes) else base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            raise InputError(f"inputs: File {number} is neither binary data nor base64.") from None
        files.append(FileStorage(io.BytesIO(content), f"file-{number:03}"))
    return files


def outputs_of(manifest: Manifest, question: Question, records: list[Answer]) -> Iterator[Tensor]:
    def column(key: str, datatype: str = NUMBERS) -> Tensor:
        return Tensor(key, [len(records)], datatype, data=[record[key] for record in records])

    if manifest.kind != "table":
        yield column("file", BYTES)
    yield column("prediction", BYTES if manifest.classes else NUMBERS)
    if manifest.classes:
        chances = [chance for record in records for chance in record["probabilities"].values()]
        order = {"classes": json.dumps(manifest.classes)}  # a parameter cannot be a list
        yield Tensor("probabilities", [len(records), len(manifest.classes)], NUMBERS, order, chances)
    if question.interval:
        yield from map(column, ("lower", "upper"))
    if question.explain:
        shape = [len(records), min(question.explain, len(manifest.columns))]
        reasons = [reason for record in records for reason in record["reasons"]]
        yield column("base")
        yield Tensor("reasons", shape, BYTES, data=[reason["column"] for reason in reasons])
        yield Tensor("effects", shape, NUMBERS, data=[reason["effect"] for reason in reasons])
