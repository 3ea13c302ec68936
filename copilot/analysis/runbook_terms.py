"""Turns text into search terms. A term is a checksum, so that a saved index holds no text."""

import re
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

from snowballstemmer.english_stemmer import EnglishStemmer  # type: ignore[import-untyped]

_URL_HOST = re.compile(r"https?://[^\s/]*")
_NEGATION = re.compile(
    r"(?i)\b(?:cannot|unable|(?:ca|wo|do|does|did|is|are|has|could)n['\u2019]t)\b"
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_CAMEL_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_STOP_TEXT = """a about after all also am an and any are as at be because been before being but by
can could did do does for from had has have he her here his how i if in into is it its may me might
my of on or our please s she should so such than that the their them then there these they this
those to us very was we were what when where which while who why will with would you your"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())
_ROOT_LETTERS = 4


def key(text: str) -> int:
    return crc32(text.encode(errors="replace"))


@lru_cache(maxsize=1 << 16)
def _stems(word: str) -> tuple[str, ...]:
    """KubePodCrashLooping gives kube, pod, crash and loop."""
    parts = _CAMEL_PART.findall(word) if word.isascii() else [word]
    kept = [part for part in map(str.casefold, parts) if part not in _STOP_WORDS]
    return tuple(EnglishStemmer().stemWords(kept))


def _words(text: str) -> list[str]:
    return _WORD.findall(_NEGATION.sub("not", _URL_HOST.sub(" ", text)))


def stems(text: str) -> list[str]:
    return [stem for word in _words(text) for stem in _stems(word)]


def compounds(text: str) -> list[str]:
    """CamelCase words as one stem, so that oomkilled finds OOMKilled."""
    return [stem for w in _words(text) if len(_stems(w)) > 1 for stem in _stems(w.casefold())]


def roots(words: list[str]) -> list[str]:
    """First letters join what a stemmer keeps apart: fail and failure, cert and certificate."""
    return [word[:_ROOT_LETTERS] + "*" for word in words if len(word) >= _ROOT_LETTERS]


def pairs(words: list[str]) -> list[str]:
    """Neighbours, written as one word, so that 'file system' also finds 'filesystem'."""
    return [first + second for first, second in pairwise(words)]
