"""Guessing which Windows code page a file that is not Unicode was saved in."""

import re
from collections.abc import Iterator

LATIN = ("cp1252", "cp1250", "cp1254", "cp1257")
OTHER = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950")

# Where each East Asian page keeps its everyday characters. Korean's range lies inside the Chinese one.
_EVERYDAY = {
    "cp932": rb"[\x81-\x83\x88-\x98][\x40-\xfc]",
    "cp949": rb"[\xb0-\xc8][\xa1-\xfe]",
    "gb18030": rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]",
    "cp950": rb"[\xa1-\xc6][\x40-\x7e\xa1-\xfe]",
}
# Accents stand among ASCII letters, while other scripts make whole words of high bytes.
_OTHER_SCRIPT = re.compile(
    rb"[\x80-\xff]{3,}|(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])|(?:[\x81-\x98\xa4-\xbb][@-\xfc]){2,}"
)
# What cp1252 lacks, or shows as a symbol inside a word, where its neighbours have letters.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\x9f]|[\xa3\xa5\xaf\xb3\xb9\xbc\xbe][a-z]|[a-z][\xb9\xbf]")


def likely_pages(sample: bytes) -> Iterator[str]:
    """Code pages for the sampled cells, the likeliest first.

    A table's foreign text is often a handful of words, too few for a statistical detector. So the detector
    is asked only when the byte ranges leave a doubt.
    """
    n_high = _n_high(sample)
    latin = _n_high(b"".join(_OTHER_SCRIPT.findall(sample))) <= n_high / 2
    if latin and len(_NOT_WESTERN.findall(sample)) <= n_high / 20:
        yield "cp1252"
    for page, everyday in _EVERYDAY.items():
        n_everyday = _n_high(b"".join(re.findall(everyday, sample)))
        if n_everyday >= 0.9 * n_high and (not latin or page == "cp932"):
            yield page
    yield from _detected(sample, LATIN[1:] if latin else OTHER)
    yield "cp1252"


def _detected(sample: bytes, pages: tuple[str, ...]) -> list[str]:
    from charset_normalizer import from_bytes  # slow to import, and few files need it

    guesses = list(from_bytes(sample, cp_isolation=list(pages), threshold=0.5, preemptive_behaviour=False))
    # Near ties go to the commoner page.
    least_chaos = min((guess.chaos for guess in guesses), default=0)
    sound = [guess for guess in guesses if guess.chaos <= least_chaos + 0.02]
    most_coherence = max((guess.coherence for guess in sound), default=0)
    best = [guess for guess in sound if guess.coherence >= most_coherence - 0.1]
    return [page for page in pages if any(page in guess.could_be_from_charset for guess in best)]


def _n_high(text: bytes) -> int:
    return sum(byte >= 0x80 for byte in text)
