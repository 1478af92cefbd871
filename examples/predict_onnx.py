"""Predicts from an exported graph without Keirin, and builds every sort of input. See docs/guide/export.md.

It needs ONNX Runtime, numpy and Pillow.
"""

import json
import re
import unicodedata
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def predict(file, data):
    session = onnxruntime.InferenceSession(file)
    about = json.loads(session.get_modelmeta().custom_metadata_map["keirin"])
    inputs = {}
    for given in about["inputs"]:
        cells = data[given["column"]] if "column" in given else data
        match given["holds"]:
            case "number" | "boolean" | "duration":
                values = np.array(cells, np.float64)
            case "date" | "zoned_date":
                moments = np.array([cell and on_clock(cell, given.get("zone")) for cell in cells], "M8[s]")
                values = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            case "category" | "padded_category" | "date_category":
                values = np.array([category(cell, about, given["holds"]) for cell in cells], object)
            case "text_length":
                values = np.array([len(text(cell, about)) for cell in cells], np.int64)
            case "text_ngrams" | "script_ngrams":
                held = [buckets(text(cell, about), given["holds"]) for cell in cells]
                values = np.array([np.isin(given["buckets"], row) for row in held])
            case "text_bytes" | "file_bytes":
                rows = [utf8(cell, about) if "column" in given else Path(cell).read_bytes() for cell in cells]
                rows = [row[: given["max_bytes"]] for row in rows]
                width = max(map(len, rows))
                values = np.array([list(row.ljust(width)) for row in rows], np.uint8)
            case "byte_counts":  # it comes right after its content
                values = np.array([len(row) for row in rows], np.int64)
            case "pixels":
                values = np.stack([pixels(path, *given["shape"][1:]) for path in cells])
        inputs[given["name"]] = values
    return dict(zip((output["name"] for output in about["outputs"]), session.run(None, inputs), strict=True))


def on_clock(cell, zone):
    moment = datetime.fromisoformat(cell)
    if zone and moment.tzinfo:
        moment = moment.astimezone(datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone))
    return moment.replace(tzinfo=None)


def folded(cell, about):
    words = unicodedata.normalize("NFKC", cell or "").strip(about["padding"]).casefold().split()
    return " ".join(words).translate(str.maketrans("‘’“”–—−", "''\"\"---"))


def category(cell, about, holds):
    word = re.sub(r"^' ?(.*?) ?'$", r"\1", folded(cell, about))
    word = re.sub(r"(?<=[^\W_])\.$", "", word)
    if holds == "padded_category" and re.fullmatch(r"0[0-9]+", word):
        return word
    if re.fullmatch(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+", word):
        word = word.replace(",", "")
    if whole := re.fullmatch(r"([+-]?[0-9]+)([.,]0+)?", word):
        return str(int(whole[1]))
    if len(word) < 40 and re.fullmatch(r"[+-]?([0-9]*[.,])?[0-9]+(e[+-][0-9]{1,2})?", word):
        number = float(word.replace(",", "."))
        return str(int(number)) if number.is_integer() else repr(number)
    return word


def text(cell, about):
    plain = folded(cell, about)[:10_000]
    return "" if plain in about["missing_words"] else plain


def mix(x):
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def words_of(plain, holds):
    if holds == "text_ngrams":
        return re.findall(r"[^\W_]+", plain)
    unspaced = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\ua48f\ua980-\ua9df\U00020000-\U0003ffff"
    letters = "".join(c if c.isalnum() or unicodedata.category(c)[0] == "M" else " " for c in plain)
    return re.findall(f"[{unspaced}]|[^ {unspaced}]+", letters)


def buckets(plain, holds):
    words = [sum(mix(ord(c) | i << 21) for i, c in enumerate(word)) for word in words_of(plain, holds)]
    pairs = [mix(first) + second for first, second in pairwise(words)]
    points = [ord("0" if c.isdigit() else c) for c in f" {plain} "]
    runs = [a << 42 | b << 21 | c for a, b, c in zip(points, points[1:], points[2:], strict=False)]
    return [(mix(x) >> 44) + (sort << 20) for sort, hashes in enumerate([words, pairs, runs]) for x in hashes]


def utf8(cell, about):
    written = unicodedata.normalize("NFC", cell.strip(about["padding"])) if text(cell, about) else ""
    return re.sub("\r\n?", "\n", written).replace("\u00a0", " ").encode()


def pixels(path, height, width, channels):
    with Image.open(path) as image:
        image.draft(None, (max(2 * height, 2 * width, 256),) * 2)
        clear = ImageOps.exif_transpose(image).convert("RGBA")
    flat = Image.new("RGB", clear.size, "white")
    flat.paste(clear, mask=clear)
    scaled = flat.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=4)
    return np.asarray(scaled.convert("L" if channels == 1 else "RGB")).reshape(height, width, channels)
