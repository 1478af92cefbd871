"""Turns folders and archives into a dataset: its profile, its parts, and its files decoded once."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from keirin import limits
from keirin.data.files import sampling
from keirin.data.files.decoding import Form, Text, decoded
from keirin.data.files.labelling import file_rows, file_warnings
from keirin.data.files.labelling.assignment import Placement, place
from keirin.data.files.labelling.file_rows import Labelled
from keirin.data.files.labelling.skipping import Skipped, skip_litter
from keirin.data.files.labelling.splitting import split
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Indices, Mask
from keirin.data.files.listing.containers import Opener
from keirin.data.files.listing.members import MIB
from keirin.data.files.listing.sources import Source
from keirin.data.files.spooling import Spool
from keirin.data.files.thread_map import Step, throttled
from keirin.data.media.images import Size
from keirin.data.media.languages import is_multilingual
from keirin.data.options import FOLDER, DatasetOptions
from keirin.data.profile import DataKind, Profile
from keirin.data.split_sizes import SplitSizes
from keirin.data.splits import Split
from keirin.errors import InputError

_MEDIA: dict[str, DataKind] = {"images": "images", "audio": "audio"}
_N_TEXTS = 200  # that tell the language


@dataclass(frozen=True, kw_only=True)
class PreparedFiles:
    """Without `parts` there is too little to train on yet, and the profile's last warning says why."""

    profile: Profile
    parts: SplitSizes | None
    encoded: Path | None
    test: Path | None  # for `stored_batches`
    train_labels: NDArray[np.float64]  # of the first fold


@dataclass(frozen=True, kw_only=True)
class _Reading:
    profile: Profile
    parts: SplitSizes | None
    labelled: Labelled
    split: Split
    form: Form
    lengths: NDArray[np.int32]  # of what each catalogued file was decoded to


@contextmanager
def catalogued(
    sources: Sequence[Source], options: DatasetOptions, *, scratch: Path | None = None, on_step: Step = lambda: None
) -> Iterator[Catalogue]:
    """Its files can be read until the block ends."""
    with ExitStack() as stack:
        yield Catalogue(
            sources, Opener(by_content=partial(_is_opened, options), scratch=scratch, stack=stack, on_step=on_step)
        )


def prepare_files(
    sources: Sequence[Source],
    options: DatasetOptions,
    *,
    folder: Path,
    on_step: Step,
    catalogue: Catalogue | None = None,
) -> PreparedFiles:
    """Writes in `folder`. `on_step` is called a few times a second, and may raise to cancel."""
    on_step = throttled(on_step)
    on_step()
    listing = (
        catalogued(sources, options, scratch=folder, on_step=on_step) if catalogue is None else nullcontext(catalogue)
    )
    with listing as catalogue, tempfile.TemporaryFile(dir=folder) as file:
        read = _read(sources, catalogue, options, on_step, spool=(file, folder))
        if read.parts is None:
            return PreparedFiles(profile=read.profile, parts=None, encoded=None, test=None, train_labels=np.empty(0))
        file.flush()
        spool = Spool(file, read.lengths, read.form, on_step)
        files, labels, tested = read.labelled.files, read.labelled.rows.labels, read.split.test
        encoded = folder / "encoded"
        spool.write_encoded(encoded, files, labels, read.split, len(read.profile.classes), catalogue.name)
        if test := folder / "test" if len(tested) else None:
            spool.write_test(test, files[tested], labels[tested], map(catalogue.name, map(int, files[tested])))
    train_labels = labels[read.split.folds[0][0]].astype(np.float64)
    return PreparedFiles(profile=read.profile, parts=read.parts, encoded=encoded, test=test, train_labels=train_labels)


def describe_files(
    sources: Sequence[Source], options: DatasetOptions, catalogue: Catalogue | None = None
) -> tuple[Profile, SplitSizes | None]:
    """What `prepare_files` would find. Every file is decoded, and none is kept."""
    with catalogued(sources, options) if catalogue is None else nullcontext(catalogue) as listed:
        read = _read(sources, listed, options, lambda: None, spool=None)
    return read.profile, read.parts


def _is_opened(options: DatasetOptions, source: Source, name: str) -> bool:
    """A file that has a class may be a sample that happens to be an archive, as a .docx is."""
    has_class = source.label is not None or (source.is_loose and "/" in name)
    if not has_class or options.read_as:
        return not has_class or options.read_as in _MEDIA
    return not names.EXTENSION.search(name)


def _read(
    sources: Sequence[Source],
    catalogue: Catalogue,
    options: DatasetOptions,
    on_step: Step,
    *,
    spool: tuple[IO[bytes], Path] | None,
) -> _Reading:
    source = file_warnings.title(sources)
    may_grow = any(given.label is not None for given in sources)
    skipped = skip_litter(catalogue, even_named=True)
    placement, read_as = _placed(sources, catalogue, skipped, options, on_step)
    keys = file_rows.shuffle_keys(catalogue, placement, options.seed, on_step)
    form: Form = Text() if read_as == "text" else None
    if read_as == "audio":
        form = sampling.sound_rate(catalogue, placement, keys, on_step)
    elif read_as == "images":
        if like := options.like:
            options = replace(options, image_size=options.image_size or [like["width"], like["height"]])
        form = sampling.image_size(catalogue, placement, keys, options, on_step)
        if spool:
            _check_room(int(np.sum(skipped.kept & ~placement.is_side_car)), form, spool[1], source)
    lengths, digests, is_lossy = _decode_all(catalogue, skipped, form, spool[0] if spool else None, on_step)
    if not skipped.kept.any():
        raise file_warnings.nothing_readable(source, skipped)

    labelled = file_rows.label(
        sources, catalogue, placement, skipped, keys=keys, digests=digests, no_test=options.no_test
    )
    file_warnings.check_classes(len(labelled.classes), options.task, source, may_grow=may_grow)
    on_step()
    rows = split(labelled.rows, options)
    on_step()
    if (shortfall := file_warnings.shortfall(labelled, rows, options, source)) and not may_grow:
        raise InputError(" ".join([shortfall, *skipped.warnings()[:1]]))
    duplicates, of_duplicates = file_warnings.duplicates(catalogue, labelled, rows)
    warnings = [*skipped.warnings(), *file_warnings.lost_classes(placement, skipped.kept), *placement.warnings]
    warnings += [*labelled.warnings, *of_duplicates]
    warnings += [] if options.channels else file_warnings.losses(catalogue, is_lossy & skipped.kept, form)
    warnings += [shortfall] if shortfall else file_warnings.missing_classes(labelled, rows)
    counts = np.bincount(labelled.rows.labels, minlength=len(labelled.classes)).tolist()
    of_form = _format(form, catalogue, labelled.files, on_step)
    profile = Profile(
        kind=_MEDIA.get(read_as, "files"),
        rows=len(labelled.files),
        unlabelled=0,
        task="binary" if len(labelled.classes) <= 2 else "multiclass",
        label=FOLDER,
        classes=dict(zip(labelled.classes, counts, strict=False)),
        columns=(),
        format={"type": catalogue.containers[0].form or "folder", **of_form, "skipped": len(skipped)},
        warnings=tuple(warnings),
        skipped=skipped.listed(),
        duplicates=duplicates,
    )
    parts = None if shortfall else _parts(labelled, rows, None if isinstance(form, Size) else lengths)
    return _Reading(profile=profile, parts=parts, labelled=labelled, split=rows, form=form, lengths=lengths)


def _format(form: Form, catalogue: Catalogue, files: Indices, on_step: Step) -> dict[str, Any]:
    if not isinstance(form, Text):
        return vars(form) if form else {"bytes": limits.CONTENT_BYTES}
    sample = (one for _, one in decoded(catalogue, files[:_N_TEXTS], form, on_step, with_digest=False))
    texts = (one.data.decode(errors="ignore") for one in sample if not isinstance(one, str))
    return {"bytes": limits.CONTENT_BYTES, "text": True, "multilingual": [""] * is_multilingual(texts)}


def _placed(
    sources: Sequence[Source], catalogue: Catalogue, skipped: Skipped, options: DatasetOptions, on_step: Step
) -> tuple[Placement, str]:
    """The files' places, and what they are read as. Among images or sounds, notes have no say in the layout."""
    placement = place(catalogue, skipped.kept, of_media=options.read_as in _MEDIA, on_step=on_step)
    file_warnings.refuse_without_classes(sources, catalogue, skipped.kept, placement)
    if (read_as := options.read_as) is None:
        read_as, doubts = sampling.kind_of_files(catalogue, placement, on_step)
        placement = replace(placement, warnings=doubts + placement.warnings)
        if read_as in _MEDIA:
            placement = place(catalogue, skipped.kept, of_media=True, on_step=on_step)
            file_warnings.refuse_without_classes(sources, catalogue, skipped.kept, placement)
    options.check_kind(_MEDIA.get(read_as, "files"), file_warnings.title(sources))
    placement.skip_the_rest(skipped, of_media=read_as in _MEDIA)
    return placement, read_as


def _check_room(n_images: int, size: Size, folder: Path, source: str) -> None:
    needed, free = 2 * n_images * size.n_bytes, shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{source}: preparing {n_images:,} images of {size.width}x{size.height} takes {needed // MIB:,} MiB of "
            f"disk, and {free // MIB:,} MiB are free. Pass a smaller --image-size, or make room."
        )


def _decode_all(
    catalogue: Catalogue, skipped: Skipped, form: Form, spool: IO[bytes] | None, on_step: Step
) -> tuple[NDArray[np.int32], NDArray[np.uint64], Mask]:
    lengths, digests = np.zeros(len(catalogue), np.int32), np.zeros(len(catalogue), np.uint64)
    is_lossy = np.zeros(len(catalogue), bool)
    for file, result in decoded(catalogue, np.flatnonzero(skipped.kept), form, on_step, with_digest=True):
        if isinstance(result, str):
            skipped.add_unreadable(file, result)
            continue
        lengths[file], digests[file], is_lossy[file] = len(result.data), result.digest, result.is_lossy
        if spool:
            spool.write(result.data)
    return lengths, digests, is_lossy


def _parts(labelled: Labelled, rows: Split, lengths: NDArray[np.int32] | None) -> SplitSizes:
    validated = np.concatenate([validation for _, validation in rows.folds])
    return SplitSizes(
        train=min(len(train) for train, _ in rows.folds),
        validation=len(validated),
        test=len(rows.test),
        folds=len(rows.folds),
        validation_varies=bool(np.ptp(labelled.rows.labels[validated])),
        mean_bytes=0.0 if lengths is None else float(lengths[labelled.files[rows.folds[0][0]]].mean()),
    )
