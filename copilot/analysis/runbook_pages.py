"""Reads a Markdown page as sections, and groups them into the topics that a search can find.

Only headings, fences and two front-matter fields matter here. A full Markdown or YAML parser
would take longer to import than a whole search takes.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from copilot.records import Runbook

TOPIC_CHARS = 3600
"""Text up to this size is read as one piece. Longer text is searched in parts."""

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n((?:.*\n)*?)\1[ \t]*(?:\n|\Z)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})[ \t]*")
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})(.*)")
_REMEDY = (
    r"mitigat\w+|remediation|resolution|solutions?|fix(?:es)?|recovery|workarounds?|steps|actions?"
    r"|procedure|what to do|how to (?:fix|resolve|mitigate|recover)(?: it)?"
)
_ACCOUNT = (
    r"meaning|impact|symptoms?|diagnos\w+|investigation|triage|(?:root )?causes?|description"
    r"|summary|overview|background|context|details|severity|verif\w+|validation|escalation"
    r"|prerequisites|references|links|see also|notes?|when to use(?: it)?|what (?:it|this) means"
)
# Headings that say what a section is for, not what it is about.
_ROLE = re.compile(rf"(?i)[\W\d]*(?:\w+ )?(?:(?P<remedy>{_REMEDY})|{_ACCOUNT})(?: steps)?\W*")


@dataclass
class Section:
    heading: str = ""
    level: int = 0
    anchor: str = ""
    parent: "Section | None" = None
    blocks: list[str] = field(default_factory=list)
    """Paragraphs, list items and fences, heading included. A command is never in two blocks."""
    size: int = 0
    """Of the section with all that is nested under it."""
    is_role: bool = False
    is_remedy: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.blocks)

    def lineage(self) -> list["Section"]:
        return [*(self.parent.lineage() if self.parent else ()), self]


Topic = list[Section]


def split_front_matter(markdown: str) -> tuple[str, str]:
    text = markdown.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    match = _FRONT_MATTER.match(text)
    return (match[2], text[match.end() :]) if match else ("", text)


def _field(front_matter: str, name: str) -> str:
    """The rest of the field's line, and the list items or the folded text under it."""
    label = rf"(?im)^[ \t]*{name}[ \t]*[:=]"
    if folded := re.search(rf"{label}[ \t]*[>|][+-]?((?:\n[ \t]+.*)+)", front_matter):
        return " ".join(folded[1].split())
    match = re.search(rf"{label}(.*(?:\n[ \t]*- .*)*)", front_matter)
    return re.sub(r"\s#.*", "", match[1]) if match else ""


def read_runbook(path: str, markdown: str) -> Runbook:
    front_matter, body = split_front_matter(markdown)
    title = _field(front_matter, "title").strip().strip("\"'")
    if not title:
        first = next((s for s in sections(body) if s.heading), Section())
        title = first.heading if first.level == 1 and not first.is_role else ""
    listed = re.split(r",|\n[ \t]*- ", _field(front_matter, "services?"))
    services = tuple(filter(None, (name.strip(" \t[]\"'") for name in listed)))
    return Runbook(path, title or PurePosixPath(path).stem, markdown, services)


def _blocks(body: str) -> Iterator[tuple[int, str, str]]:
    """Each block's heading level (0 for other blocks), heading and text."""
    lines: list[str] = []
    fence = ""
    for line in body.split("\n"):
        mark = _FENCE.fullmatch(line)
        if fence:
            if mark and mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        elif mark:
            fence = mark[1]
        elif len(lines) == 1 and lines[0][0].isalnum() and _UNDERLINE.fullmatch(line):
            yield 1 if line[0] == "=" else 2, lines[0].strip(), f"{lines.pop()}\n{line}"
            continue
        elif (heading := _HEADING.match(line)) or not line.strip():
            if lines:
                yield 0, "", "\n".join(lines)
                lines = []
            if heading:
                yield len(heading[1]), heading[2].rstrip("# \t"), line
            continue
        lines.append(line)
    if lines:
        yield 0, "", "\n".join(lines)


def _name(heading: str, seen: Counter[str]) -> tuple[str, str]:
    """The heading without markup, and its anchor as GitHub makes it unless it names its own."""
    heading, _, own = heading.partition("{#")
    heading = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", heading).replace("`", "").strip("* \t")
    slug = own.rstrip("}") or re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
    seen[slug] += 1
    return heading, slug if seen[slug] == 1 else f"{slug}-{seen[slug] - 1}"


def sections(body: str) -> list[Section]:
    found = [Section()]
    seen: Counter[str] = Counter()
    for level, heading, text in _blocks(body):
        if level:
            above = [s for s in found[-1].lineage() if 0 < s.level < level]
            section = Section(level=level, parent=above[-1] if above else None)
            section.heading, section.anchor = _name(heading, seen)
            role = _ROLE.fullmatch(section.heading[:80])
            section.is_role, section.is_remedy = bool(role), bool(role and role["remedy"])
            found.append(section)
        found[-1].blocks.append(text)
        for section in found[-1].lineage():
            section.size += len(text)
    return [section for section in found if section.blocks]


def _parts(section: Section) -> Iterator[Section]:
    """The section, cut between blocks if it is long."""
    blocks: list[str] = []
    size = 0
    for block in section.blocks:
        if size + len(block) > TOPIC_CHARS and len(blocks) > bool(section.heading):
            yield Section(**{**vars(section), "blocks": blocks})
            blocks, size = [], 0
        blocks.append(block)
        size += len(block)
    yield Section(**{**vars(section), "blocks": blocks})


def topics(body: str) -> list[Topic]:
    """A heading opens a topic, but 'Diagnosis' and its like belong to the topic above them."""
    found: list[Topic] = []
    topic_of: dict[int, Topic] = {}
    page = sections(body)
    siblings = Counter((id(s.parent), s.heading) for s in page)
    for section in page:
        roles = [s for s in section.lineage() if s.is_role]
        joins = section.is_role or any(role.size <= TOPIC_CHARS for role in roles)
        if not joins or not found:
            found.append(topic := [])
        elif section.parent is None or siblings[id(section.parent), section.heading] > 1:
            topic = found[-1]  # a flat page: the heading before, not the one above, is the topic
        else:
            topic = topic_of[id(section.parent)]
        topic_of[id(section)] = topic
        first, *rest = _parts(section)
        topic.append(first)
        found.extend([part] for part in rest)
    return found
