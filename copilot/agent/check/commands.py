"""Finds the commands in an answer, and whether the evidence holds them."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

_OPERATORS = r"[a-z]*ctl|[a-z]+-cli|helm|terraform|gcloud|argocd|ansible-playbook"
_PROGRAMS = (
    rf"{_OPERATORS}|sudo|docker|docker-compose|podman|oc|aws|az|git|gh|psql|mysql|mongosh|curl|wget"
    r"|ssh|scp|rm|mv|cp|kill|pkill|killall|chmod|chown|dd|df|du|tail|grep|cat|find|ls|ps|dig|nc"
    r"|ping|openssl|iptables|npm|pip|python3?|bash|sh|make|flux|vault|consul|nomad"
    r"|service(?= \S+ (?:re)?st)"
    r"|shutdown|nginx|jstack|jmap|jcmd|truncate|pg_\w+|[\w./-]+\.(?:sh|py)|\./[\w./-]+"
)
_STATEMENT = (
    r"(?i:select .{0,200}(?:from|\()|delete from|drop (?:table|index|database)|insert into"
    r"|alter (?:table|system|user)|update \S+ set|create index|truncate table)"
    r"|(?:TRUNCATE|VACUUM|REINDEX|FLUSH\w+|reboot$)\b"
)
_WITH_OPTION = r"[a-z][\w-]*(?: [\w./:=-]+){0,5} --?[a-z]"
_COMMAND = rf"(?:[A-Z_]+=\S* )*(?:(?:{_PROGRAMS}) \S|\./\w|{_WITH_OPTION}|{_STATEMENT})"
_PROSE_WORD = (
    r"(?:to|and|then|or|in|on|if|which|as|so|for|from|with|now|is|was|the|a|will|should|first"
    r"|again|command|output|shows|that|are|has|can|failed|returned|before|after|until)\b(?!-)"
)
IN_PROSE = (
    rf"(?:(?<![\w-])(?:{_OPERATORS}|rm(?= -)|sudo)|(?<=[Rr]un )(?:{_PROGRAMS}))"
    rf"(?: (?!{_PROSE_WORD})[\w$<./-](?:[\w$<>/=-]|[.:](?=\w))*+){{2,20}}"
)
"""A command written without backticks ends at punctuation or at an ordinary word."""
_PLACEHOLDER = r"\$\{?[A-Za-z_]\w*\}?|<[^<>]+>|\{\{[^{}]*\}\}|\{\w+\}|\bYOUR_\w+|\b[A-Z]+_NAME\b"
_SPELLINGS = {"deploy": "deployment", "deployments": "deployment", "pods": "pod", "po": "pod"}
_SPELLINGS |= {"svc": "service", "sts": "statefulset", "--namespace": "-n"}
_ANY = "\0"


def is_command(code: str) -> bool:
    return bool(re.match(_COMMAND, code))


def _words(command: str) -> list[str]:
    """The same for spellings that mean the same. _ANY stands for a placeholder."""
    marked = re.sub(_PLACEHOLDER, _ANY, command).lower()
    words = [_SPELLINGS.get(word, word) for word in re.findall(r"""[^\s=/"'(),;]+""", marked)]
    if "-n" in words[:-1]:  # the namespace may stand anywhere
        at = words.index("-n")
        words = words[:at] + words[at + 2 :] + words[at : at + 2]
    return words


class Commands:
    def __init__(self, texts: Sequence[str]) -> None:
        text = re.sub(r"\\\r?\n", " ", "\n".join(texts))
        self._flat = " ".join(text.lower().split())
        self._text = text

    @cached_property
    def _lines(self) -> list[list[str]]:
        return [_words(line) for line in set(re.split(r"[\n`]", self._text))]

    def holds(self, command: str) -> bool:
        """Whether each part is a known command, perhaps shortened or with placeholders filled."""
        parts = filter(str.strip, re.split(r" (?:&&|\|\|?) |; ", command))
        return all(self._holds_part(part) for part in parts)

    def _holds_part(self, part: str) -> bool:
        words = _words(part.strip().removeprefix("sudo "))
        if not words:
            return True
        fitting = [known for known in self._lines if self._fits(words, known)]
        if fitting:
            # Leaving this out turns a rehearsal into the real thing.
            return "--dry-run" in words or not all("--dry-run" in known for known in fitting)
        return f" {' '.join(part.lower().split())} " in f" {self._flat} "

    def _fits(self, words: list[str], known: list[str]) -> bool:
        return words[0] in known and all(
            (word in known and not self._is_value(before, known))
            or any(self._same(a, before) and self._same(b, word) for a, b in pairwise(known))
            or (before in known and f"`{before}={word}`" in self._flat)  # "then set `MODE=live`"
            for before, word in pairwise(words)
        )

    @staticmethod
    def _is_value(before: str, known: list[str]) -> bool:
        """Whether the known command gives the option `before` a value, which must then agree."""
        return any(a == before and a[0] == "-" and b[0] != "-" for a, b in pairwise(known))

    def _same(self, known: str, word: str) -> bool:
        if _ANY in word:
            return not known.startswith("-")
        if _ANY not in known or word.startswith("-"):
            return known == word
        start, end = known.partition(_ANY)[0], known.rpartition(_ANY)[2]
        filled = word.removeprefix(start).removesuffix(end)
        # A name may be the model's own guess, but a particular pod or revision must have been seen.
        is_seen = not re.search(r"\d", filled) or filled in self._flat
        return word.startswith(start) and word.endswith(end) and is_seen
