"""The evidence check: which values in an answer or a ticket are not in the evidence.

It checks values, not reasoning: a true figure under a wrong conclusion passes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from copilot.agent.check.commands import IN_PROSE, Commands, is_command
from copilot.agent.check.facts import Facts
from copilot.agent.check.figures import Figures
from copilot.agent.check.mentions import read_mentions
from copilot.agent.check.timeline import Timeline
from copilot.records import Evidence

_SHELLS = ("sh", "bash", "shell", "zsh", "powershell", "sql")
_CITATION = r"(?<![\w-])E(\d{1,6})(?:(?: ?[-\u2013] ?E|[-\u2013])(\d{1,3}))?(?!\w)"
# A run-on one is cut, since the work on a sentence grows faster than its length.
_SENTENCE = r".{1,600}?(?:[.!?](?=\s+[A-Z])|$)|.{1,600}\s|\S+"
_WORDS = r"`[a-z][\w-]*(?: [\w$][\w./:=-]*){2,}`"
_URL = r"https?://[^\s<>()\[\]`\"']*[\w/]"
_NUMBERING = (
    r"^[\s>#*_|-]*\d{1,2}[.)](?!\d)|^\| ?\d{1,2} ?\||(?<!\w)\(\d\)|\b24/7\b"
    r"|(?i:\b(?:steps?|option|priority|phase|hypothesis|top|sev|severity|tier|rank(?:ed|s)?|layer)"
    r"[ :#-]{1,2}\d\d?(?:(?:-|\u2013| and | to )\d\d?)?\b)|(?<!\w)#\d\b"
)
_VOCABULARY = (
    r"(?i)(?:p|sev|x|sha|md|aes|rsa|iso|rfc|utf|tls|http|ipv|base|int|float|oauth|log4j|k8s|s3|ec2)"
    r"-?\d*(?:-[a-z]+)*|\dxx(?:-[a-z]+)*|\d+(?:st|nd|rd|th)"
)


def unverified(text: str, evidence: Sequence[Evidence], questions: Sequence[str]) -> list[str]:
    """The citations, figures, times, versions, ids and commands that were not found, as written."""
    return list(dict.fromkeys(_Check(evidence, questions).of(text)))


def _with_headings(lines: Sequence[str]) -> Iterator[str]:
    """A table's cells, but for the first, each after its heading, which says what it measures."""
    headings: list[str] = []
    for above, line in pairwise(["", *lines]):
        if "|" not in line:
            headings = []
        elif re.fullmatch(r"[\s|:-]+", line):
            headings = ["", *above.strip("| ").split("|")[1:]]
        elif len(cells := line.strip("| ").split("|")) == len(headings):
            named = (
                f"{a.strip()} {b.strip()}".strip() for a, b in zip(headings, cells, strict=True)
            )
            line = f"| {' | '.join(named)} |"
        yield line


class _Check:
    def __init__(self, evidence: Sequence[Evidence], questions: Sequence[str]) -> None:
        self._ids = {item.id for item in evidence}
        self._facts = Facts(evidence, questions)
        self._timeline = Timeline(self._facts)
        self._figures = Figures(self._facts, self._timeline)
        self._commands = Commands(self._facts.texts)

    def of(self, text: str) -> Iterator[str]:
        text = re.sub(r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))", ",", text)
        text = re.sub(r"\\\r?\n\s*", "", re.sub("[\u00a0\u2009\u202f]", " ", text))
        language: str | None = None
        for line in _with_headings(text.replace("\u2011", "-").splitlines()):
            if fence := re.fullmatch(r"[\s>]*(?:```+|~~~+) ?(\w*)\s*", line):
                language = fence[1].lower() if language is None else None
            elif language is None:
                yield from self._prose(line)
            else:
                yield from self._code(line.strip(), is_shell=language in _SHELLS)

    def _code(self, line: str, *, is_shell: bool) -> Iterator[str]:
        command = re.sub(r"(?:^| )(?:#|-- [A-Z]).*", "", line.removeprefix("$ ")).strip()
        if is_shell or line.startswith("$ ") or is_command(command):
            if not self._commands.holds(command):
                yield command
        else:
            yield from self._sentence(line)

    def _prose(self, line: str) -> Iterator[str]:
        rest = []
        for piece in re.split(rf"(`[^`]+`|{IN_PROSE})", line):
            code = piece.strip("`").removeprefix("$ ")
            is_code = piece.startswith("`") or re.fullmatch(IN_PROSE, piece)
            # Plain words in backticks that quote nothing are some other program's command.
            is_unquoted = re.fullmatch(_WORDS, piece) and code.lower() not in self._facts.text
            if (is_code and is_command(code)) or is_unquoted:
                yield from self._code(code, is_shell=True)
            else:
                rest.append(code)
        prose = re.sub(r"(?<!\w)_+|(?<!_)_++(?!\w)", "", re.sub(_NUMBERING, " ", "".join(rest)))
        for sentence in re.findall(_SENTENCE, prose):
            yield from self._sentence(sentence)

    def _sentence(self, sentence: str) -> Iterator[str]:
        yield from (
            url for url in re.findall(_URL, sentence) if url.lower() not in self._facts.text
        )
        cited = list(self._citations(sentence))
        yield from (f"[{name}]" for name in cited if name not in self._ids)
        sentence = re.sub(f"{_URL}|{_CITATION}", " ", sentence)
        found = read_mentions(sentence)
        # Known times give durations, and true durations give times: "in 4 hours, at 06:15".
        times = [time for time in found.times if not self._timeline.has_time(time, sentence)]
        figures = self._figures.missing(found.figures, sentence, self._ids.intersection(cited))
        said = self._figures.said if found.figures else []
        yield from (
            time.text for time in times if not self._timeline.has_time(time, sentence, said)
        )
        yield from (text for text, date in found.dates.items() if not self._facts.has_date(date))
        yield from (version for version in found.versions if not self._has_version(version))
        yield from (name for name in found.names if not self._has_name(name))
        yield from (figure.text for figure in figures)

    def _citations(self, sentence: str) -> Iterator[str]:
        for match in re.finditer(_CITATION, sentence):
            in_brackets = sentence.rfind("[", 0, match.start()) > sentence.rfind(
                "]", 0, match.start()
            )
            if in_brackets or not self._is_word(match[0]):  # E11000 may be an error's code
                first, last = int(match[1]), int(match[2] or match[1])
                inside = (f"E{number}" for number in range(first + 1, last))
                yield from (f"E{first}", *self._ids.intersection(inside), f"E{last}")

    def _is_word(self, word: str, before: str = r"(?<![^\W_])", after: str = r"(?![^\W_])") -> bool:
        word = word.lower()
        return word in self._facts.text and bool(
            re.search(before + re.escape(word) + after, self._facts.text)
        )

    def _has_version(self, version: str) -> bool:
        """With or without its v. v2.14 is a fair name for 2.14.0, but v2.1 is not."""
        digits = version.lstrip("vV")
        before = (
            r"(?<![\d.])"
            if "." in digits
            else r"(?:(?<=v)|(?<=version )|(?<=revision )|(?<![\w.])(?=\d+\.\d+\.))"
        )
        return self._is_word(digits, before, r"(?!\d)")

    def _has_name(self, name: str) -> bool:
        name = re.sub(r"(?<=\d)(?:-[a-z]{4,})+$", "", name.strip("_-"))  # v2-related
        if re.fullmatch(r"[\da-f]{7,}", name):
            return self._is_word(name, after="")  # a hash may be shortened
        is_particular = "-" in name or sum(map(str.isdigit, name)) > 2
        return not is_particular or bool(re.fullmatch(_VOCABULARY, name)) or self._is_word(name)
