"""Categories and booleans as a file spells them. ONNX can only lower ASCII letters, so other spellings are listed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from keirin.data.cells.missing_and_boolean import BOOLEANS
from keirin.learning.onnx_graph import Graph


def places_among(graph: Graph, cells: str, categories: Sequence[str], written: Mapping[str, str]) -> str:
    """Each cell's place, counted from 1, or 0 if it spells no category. `written` holds their odd spellings."""
    places = {word: place for place, word in enumerate(categories, start=1)}
    places = {cell: places[word] for cell, word in written.items() if word in places} | places
    return graph.look_up(_lowered(graph, cells), _by_spelling(places) or {"": 0})


def truths(graph: Graph, cells: str) -> str:
    """Float64: 1, 0 or NaN."""
    answers = np.array([np.nan, *BOOLEANS.values()])
    return graph.op("Gather", answers, places_among(graph, cells, list(BOOLEANS), {}))


def _lowered(graph: Graph, cells: str) -> str:
    # The default locale, en_US.UTF-8, is missing from most containers, and the graph would not load there.
    return graph.op("StringNormalizer", cells, case_change_action="LOWER", is_case_sensitive=1, locale="C")


def _by_spelling(places: Mapping[str, int]) -> dict[str, int]:
    """A known form wins over a guess at another's."""
    guessed = {form.encode().lower().decode(): place for word, place in places.items() for form in _forms(word)}
    return guessed | {word.encode().lower().decode(): place for word, place in places.items()}


def _forms(word: str) -> Iterator[str]:
    """pandas keeps the space after a comma and single quotes, and makes floats of whole numbers beside a gap."""
    for cased in (word, word.upper(), word.title(), word.capitalize()):
        yield from (cased, f" {cased}", f"'{cased}'", f" '{cased}'")
    if word.removeprefix("-").isdecimal() and (word == "0" or word[0] != "0"):
        yield f"{word}.0"
