"""Tells whether texts need a multilingual encoder."""

import re
from collections.abc import Iterable

_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|it|my|i|you|for|with|this|that|was|have|not|what|how|are|at|be|from)\b")
# Common in other languages of the Latin script, and no English words. Those of names, such as de, are left out.
_OTHER = re.compile(
    r"\b(?:und|ist|nicht|ich|das|mit|ein|eine|et|est|les|une|je|pas|pour|dans|que|es|por|con|una|para|muy|che|non|il|sono|"
    r"uma|com|het|een|niet|ik|och|att|og|ikke|det|ja|ei|nie|jest|bir|ve|bu|yang|dan|ini|tidak|ang|na|ya|kwa)\b"
)
_LEAST_SHARE = 0.15  # of the texts


def is_multilingual(texts: Iterable[str]) -> bool:
    """Names and keywords, which show no language, count as English."""
    votes = [_is_foreign(text[:1000].lower()) for text in texts if text]
    return sum(votes) > _LEAST_SHARE * len(votes)


def _is_foreign(text: str) -> bool:
    n_accented = sum(letter.isalpha() and not letter.isascii() for letter in text)
    return len(_OTHER.findall(text)) + n_accented > 1.5 * len(_ENGLISH.findall(text))
