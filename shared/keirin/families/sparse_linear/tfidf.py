"""TF-IDF of words, pairs of words, and runs of two to five characters within a word.

Packed models hold bucket numbers, so any change to the hashing needs a new model format.
"""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from keirin.data.cells.ngrams import N_WORD_BUCKETS, Texts, mixed
from keirin.data.cells.scripts import code_points
from keirin.data.encoding.raw_inputs import Contents

_RUN_BITS, _LONGEST_RUN = 22, 5
_N_BUCKETS = N_WORD_BUCKETS + (1 << _RUN_BITS)
_MOST_RUN_CHARACTERS = 8_000_000  # of all training texts. In longer ones, only each text's opening gives runs
_BLOCK_ROWS = 512
_LENGTHS = np.sqrt(np.array([0.5, 0.7], np.float32))  # of a row's words, and of its runs


class Vocabulary(NamedTuple):
    buckets: NDArray[np.int64]  # rising
    idf: NDArray[np.float32]
    opening: NDArray[np.int64]  # (1,): the characters of a text that give runs

    @classmethod
    def fit(cls, texts: Contents, most: int) -> tuple[Self, sparse.csr_array]:
        """Of the `most` commonest n-grams, and the matrix of these texts."""
        lengths = np.sort(texts.lengths())
        fits = np.cumsum(lengths) + lengths * np.arange(len(lengths))[::-1] <= _MOST_RUN_CHARACTERS
        opening = 1 << 30 if fits.all() else max(int(lengths[fits].max(initial=0)), _MOST_RUN_CHARACTERS // len(texts))
        counts = _counts(texts, opening)
        n_rows = np.bincount(counts.indices)
        buckets = np.flatnonzero(n_rows)
        buckets = np.sort(buckets[np.argsort(-n_rows[buckets], kind="stable")[:most]])
        idf = 1 + np.log((1 + len(texts)) / (1 + n_rows[buckets]))
        vocabulary = cls(buckets, idf.astype(np.float32), np.array([opening]))
        return vocabulary, vocabulary._weighted(counts)

    def matrix(self, texts: Contents) -> sparse.csr_array:
        return self._weighted(_counts(texts, int(self.opening[0])))

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        places = np.searchsorted(self.buckets, counts.indices)
        is_known = np.append(self.buckets, -1)[places] == counts.indices
        rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))[is_known]
        places, sorts = places[is_known].astype(np.int32), 2 * rows + (counts.indices[is_known] >= N_WORD_BUCKETS)
        values = (1 + np.log(counts.data[is_known])) * self.idf[places]
        values *= _LENGTHS[sorts % 2] / np.sqrt(np.bincount(sorts, values**2), dtype=np.float32)[sorts]
        return sparse.csr_array((values, (rows, places)), shape=(counts.shape[0], len(self.buckets)))


def _counts(contents: Contents, opening: int) -> sparse.csr_array:
    blocks = []
    for start in range(0, max(len(contents), 1), _BLOCK_ROWS):
        cells = [str(cell, errors="ignore") for cell in contents.take(slice(start, start + _BLOCK_ROWS))]
        texts = Texts.of(pa.array(cells, pa.string()), by_script=True)
        words = [
            (rows[is_word], buckets[is_word])
            for rows, buckets in texts.grams()
            for is_word in [buckets < N_WORD_BUCKETS]
        ]
        folded = zip(texts.cells.to_pylist(), cells, strict=True)
        runs = _runs([f"{text[:opening]} {_with_capitals(cell[:opening])}" for text, cell in folded])
        places = tuple(np.concatenate(one).astype(np.int32) for one in zip(*words, *runs, strict=True))
        blocks.append(sparse.csr_array((np.ones(len(places[0]), "f"), places), shape=(len(cells), _N_BUCKETS)))
    return sparse.vstack(blocks, format="csr")


def _with_capitals(text: str) -> str:
    """The words whose case is more than a sentence's or a name's. They count again, as they are written."""
    return " ".join(word for word in text.split() if word[1:] != word[1:].lower())


def _runs(texts: list[str]) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each length, the row and the bucket of each run. A space may open or close one."""
    points = code_points("".join(f" {text} " for text in texts)).astype(np.uint64)
    rows, is_space = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts]), points == ord(" ")
    found, hashes, is_run = [], mixed(points[:-1]) + points[1:], ~(is_space[:-1] & is_space[1:])
    for length in range(2, _LONGEST_RUN + 1):
        buckets = (mixed(hashes[is_run]) >> np.uint64(64 - _RUN_BITS)).astype(np.int64)
        found.append((rows[: len(hashes)][is_run], N_WORD_BUCKETS + buckets))
        hashes, is_run = mixed(hashes[:-1]) + points[length:], is_run[:-1] & ~is_space[length - 1 : -1]
    return found
