"""Which folders are one class."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from keirin.data.files.labelling.assignment import Place
from keirin.data.files.labelling.skipping import some
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.files.listing.layout import TRAIN
from keirin.data.files.listing.names import class_name, folded
from keirin.errors import quoted


def name_classes(catalogue: Catalogue, places: Sequence[Place]) -> tuple[dict[str, str], list[str]]:
    """The class of each spelling, and warnings. Case counts only where it tells neighbours apart, as for letters."""
    neighbours = defaultdict(set)
    for place in places:
        is_given = catalogue.containers[place.container].source.label is not None
        neighbours[folded(place.label), None if is_given else (place.container, place.part)].add(
            class_name(place.label)
        )
    by_case = {key for (key, _), spellings in neighbours.items() if len(spellings) > 1}
    first: dict[str, str] = {}
    classes = {}
    for place in sorted(places, key=lambda place: (place.container, max(place.part, TRAIN))):
        name, key = class_name(place.label), folded(place.label)
        classes[place.label] = name if key in by_case else first.setdefault(key, name)
    return classes, _merged(classes)


def match_classes(labels: Iterable[str], known: Iterable[str]) -> dict[str, int]:
    """Each label's index among the known classes, or their number."""
    exact = {name: index for index, name in enumerate(known)}
    alike = defaultdict(list)
    for name, index in exact.items():
        alike[folded(name)].append(index)
    loose = {key: indices[0] for key, indices in alike.items() if len(indices) == 1}
    return {label: exact.get(class_name(label), loose.get(folded(label), len(exact))) for label in labels}


def _merged(classes: Mapping[str, str]) -> list[str]:
    pairs = [
        f"{quoted(label)} is {quoted(name)}"
        for label, name in sorted(classes.items())
        if label != label.strip() or class_name(label) != name
    ]
    if not pairs:
        return []
    return [f"Folders that differ only in case or padding are one class: {some(pairs[:5], len(pairs))}."]
