"""What a caller must know to use the graph: its inputs and outputs, and how cells and files become those inputs."""

from typing import Any

from keirin.data.cells.column_names import PADDING
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.scripts import UNSPACED
from keirin.learning.onnx_graph import Graph
from keirin.model.manifest import Manifest

FORMAT = "keirin-onnx"
FORMAT_VERSION = 1

_FOLDED = (
    "To fold a cell: normalise it to NFKC, strip the characters of `padding` from its ends, apply Unicode case "
    "folding, and replace each run of white space by one space. Then replace ‘ and ’ by ', “ and ” by \", and –, — "
    "and − by -."
)
_TEXT = "A cell's text is the first 10,000 code points of the folded cell, or empty if that is one of `missing_words`."
_CATEGORY = (
    "The cell as the training file spells it. Any spelling is safe in this form: the folded cell, less a pair of "
    "single quotes around it and the spaces inside them, and less a last full stop that follows a letter or digit. "
    "A number is spelled one way, with a point as its decimal mark and no thousands "
    "marks: a whole one as its digits (3 for 3.0, 03 and +3), and any other as Python's repr of the float. Any string "
    "that spells none of `categories`, such as the empty one, counts as missing."
)
_RULES = {
    "number": ["The number as the training file had it, so 12 for 12%. NaN for a gap."],
    "boolean": ["1 for yes or true, 0 for no or false, and NaN for a gap."],
    "boolean_words": [
        "The cell itself: yes, y, true, t or 1, or no, n, false, f or 0, in any letter case. Anything else is a gap. "
        "It counts in the rows where the column's other input is NaN."
    ],
    "date": ["Whole seconds since 1970-01-01 00:00 on the date's own clock, whatever its zone. NaN for a gap."],
    "zoned_date": [
        "Whole seconds since 1970-01-01 00:00 on the clock of the input's `zone`, which is an offset from UTC or an "
        "IANA name. A date that names no zone is on that clock already. NaN for a gap."
    ],
    "duration": ["Seconds. NaN for a gap."],
    "padded_category": ["Digits with a zero in front stay as they are. For any other cell:", _CATEGORY, _FOLDED],
    "category": [_CATEGORY, _FOLDED],
    "date_category": ["A date is spelled as in `categories`, year first. For any other cell:", _CATEGORY, _FOLDED],
    "text_length": ["The number of code points in the cell's text.", _TEXT, _FOLDED],
    "text_ngrams": [
        "For each of `buckets`, whether an n-gram of the cell's text falls in it. All arithmetic is modulo 2**64.",
        "mix(x) is: x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9; x = (x ^ x >> 27) * 0x94D049BB133111EB; x ^ x >> 31.",
        "A word is a longest run of letters and digits, by Python's isalnum. Its hash is the sum of mix(c | i << 21) "
        "over its code points c and their places i, from 0.",
        "A pair of neighbouring words has the hash mix(first word's hash) + second word's hash.",
        "A run is three code points a, b, c in a row, once the text has a space added at each end and every digit "
        "replaced by 0. Its hash is a << 42 | b << 21 | c.",
        "The bucket is mix(hash) >> 44, plus 2**20 for a pair and 2**21 for a run.",
        _TEXT,
        _FOLDED,
    ],
    "text_bytes": [
        "The cell's first `max_bytes` bytes in UTF-8, padded with anything to the width of the batch. First strip "
        "`padding` from its ends, normalise it to NFC, and replace CR LF and CR by LF, and U+00A0 by a space. A cell "
        "that folds to one of `missing_words` has no bytes.",
        _FOLDED,
    ],
    "file_bytes": ["The file's first `max_bytes` bytes, padded with anything to the width of the batch."],
    "byte_counts": ["How many bytes of each row are not padding."],
    "pixels": [
        "The image upright by its EXIF orientation, on white where it is transparent, scaled to the input's width "
        "and height with Pillow's resize(size, BICUBIC, reducing_gap=4), and then as RGB, or as L for one channel.",
        "A large JPEG is first decoded at a smaller scale, with Pillow's draft(None, (s, s)), where s is twice the "
        "input's longer side and at least 256.",
    ],
}
_RULES["script_ngrams"] = [
    "As follows, except that a combining mark (Unicode category M) counts as a letter, and that a letter or digit is "
    f"a word by itself if its code point is in {', '.join(f'{first:X}-{last:X}' for first, last in UNSPACED)}.",
    *_RULES["text_ngrams"],
]


def describe(manifest: Manifest, graph: Graph) -> dict[str, Any]:
    held = dict.fromkeys(given["holds"] for given in (*graph.inputs, *graph.optional_inputs))
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{key: getattr(manifest, key) for key in ("kind", "task", "label", "classes")},
        "members": [{"name": m.name, "family": m.family, "weight": m.weight} for m in manifest.members],
        "outputs": graph.outputs,
        "rules": {holds: _RULES[holds] for holds in held},
        **({"padding": PADDING, "missing_words": sorted(MISSING | {"na"})} if manifest.kind == "table" else {}),
        "inputs": graph.inputs,
        "optional_inputs": graph.optional_inputs,
    }
