"""Settles a job's search for its dataset, and refuses one that could propose nothing."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from random import Random

from keirin import limits
from keirin.data.profile import Profile
from keirin.errors import InputError
from keirin.families import load_family
from keirin.planning import compatibility
from keirin.plugins.definition import NO_FAMILY, DefinitionSpec
from keirin.plugins.sampler import Range
from keirin.portfolios import searched_family
from keirin.spec.definition_schema import load_definition
from keirin.spec.dimensions import Dimension
from keirin.spec.points import at_random, every_point
from keirin.spec.records import JobSpec, Search
from keirin.spec.space import SearchSpace

_NOT_PERTURBED = ("optimizer", "epochs", "schedule", "shards", "devices", "loss")  # a checkpoint depends on these

_COUNT = 27
_FINALISTS = 9  # of a filter
_CANDIDATES = 512
_TRIES = 50


def settled_search(
    spec: JobSpec, profile: Profile, fitted: Callable[[DefinitionSpec, str], DefinitionSpec]
) -> Search | None:
    if spec.search is None:
        return Search() if spec.fills_time else None
    if spec.search.count == 0:
        return Search(count=0)
    family = spec.search.family or searched_family(profile.kind, is_monotone=bool(spec.directions))
    compatibility.check_family(family, profile, "search.family")
    written = (load_family(family).space or None) if spec.search.space is None else spec.search.space
    if written is None:
        raise InputError.at("search.space", f"The family {family} has no space of its own, so give one.")
    search, space = replace(spec.search, family=family, space=written), SearchSpace(written, family)
    _check_some_point(space, family, fitted)
    if not load_family(family).is_net and (search.filter or search.algorithm == "pbt"):
        message = f"A filter and pbt need a net that Keirin trains, and the family {family} trains by itself."
        raise InputError.at("search.family", message)
    if search.algorithm == "pbt" and not perturbable(space, family):
        problem = "pbt perturbs training settings, so the space needs one, such as lr, that varies."
        raise InputError.at("search.space", problem)
    return _with_counts(spec, search, space)


def settled_code_search(spec: JobSpec) -> Search | None:
    """For a user's own code. A space with fewer points than a search would try is tried whole."""
    if (search := spec.search) is None or search.count == 0:
        return None
    space = SearchSpace(search.space or {}, NO_FAMILY)
    if search.algorithm == "pbt" and not perturbable(space, NO_FAMILY):
        problem = "pbt perturbs numbers with a fraction, so the space needs one, such as a learning rate, that varies."
        raise InputError.at("search.space", problem)
    is_finite = not any(isinstance(d, Range) and not d.is_whole for d in space.dimensions().values())
    if is_finite and search.algorithm != "pbt" and (size := len([*islice(every_point(space), _COUNT + 1)])) <= _COUNT:
        search = replace(search, count=min(search.count or size, size))
    return _with_counts(spec, search, space)


def perturbable(space: SearchSpace, family: str) -> list[str]:
    """The keys that pbt may change while training goes on. In a user's code, whole numbers and names shape the net."""

    def varies(dimension: Dimension) -> bool:
        if isinstance(dimension, Range):
            return family != NO_FAMILY or not dimension.is_whole
        kinds = set(map(type, dimension.values))
        return len(dimension.values) > 1 and (family != NO_FAMILY or {float} <= kinds <= {float, int})

    dimensions = space.dimensions(None if family == NO_FAMILY else "training")
    return sorted(key for key, dimension in dimensions.items() if key not in _NOT_PERTURBED and varies(dimension))


def _with_counts(spec: JobSpec, search: Search, space: SearchSpace) -> Search:
    if search.algorithm == "pbt":
        search = replace(search, count=search.count or search.batch)
    if search.algorithm == "grid":
        search = replace(search, count=search.count or (None if search.filter else _size_of_grid(space)))
        if endless := [key for key, d in space.dimensions().items() if isinstance(d, Range) and not d.is_whole]:
            raise InputError.at(f"search.space.{endless[0]}", "A grid needs choices here, or a number of `steps`.")
    if spec.time is not None:
        return search
    candidates = search.filter and (search.candidates or max(_CANDIDATES, search.count or 0))
    return replace(
        search, count=search.count or (_FINALISTS if search.filter else _COUNT), candidates=candidates or None
    )


def _check_some_point(space: SearchSpace, family: str, fitted: Callable[[DefinitionSpec, str], DefinitionSpec]) -> None:
    """Each value is valid by itself. A point whose values clash is drawn again, but not all may."""
    random, errors = Random(0), []
    for _ in range(_TRIES):
        try:
            given = {"family": family, **space.settings(at_random(space, random))}
            fitted(load_definition(given, "search.space"), "search.space")
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]


def _size_of_grid(space: SearchSpace) -> int:
    size = space.n_points(most=limits.DEFINITIONS)
    if size > limits.DEFINITIONS:
        raise InputError.at(
            "search.space", f"Its grid has over {limits.DEFINITIONS:,} points. Shrink it, or give `count`."
        )
    return size
