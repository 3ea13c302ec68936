"""Chooses what a hit shows: the section that matched and the steps to take, in whole blocks."""

import re

from copilot.analysis.runbook_pages import TOPIC_CHARS, Section, Topic, split_front_matter, topics
from copilot.analysis.runbook_terms import stems
from copilot.records import Runbook, RunbookHit

LEFT_OUT = "[more in the runbook]"
_STEP = re.compile(r"(?m)```|~~~|`[a-z][\w.-]* [^`\n]+`|^ {4}\S|^[ \t]*\d+[.)] ")


def _is_remedy(section: Section) -> bool:
    return any(above.is_remedy for above in section.lineage())


def _has_steps(section: Section) -> bool:
    return _is_remedy(section) or bool(_STEP.search(section.text))


def _with_steps(page: list[Topic], number: int) -> Topic:
    """A topic that only describes a problem is joined by the sections that say what to do."""
    topic = page[number]
    if any(map(_is_remedy, topic)):
        return topic
    later = [section for following in page[number + 1 :] for section in following]
    topic = topic + [section for section in later if _is_under(section, topic[0].anchor)]
    # A 'Mitigation' further up serves every topic under it; that of a sibling topic does not.
    above = {section.anchor for section in topic[0].lineage()[:-1]}
    topic += [s for t in page if t[0].anchor in above for s in t if s.is_role and _has_steps(s)]
    is_short = sum(len(section.text) for t in page for section in t) <= TOPIC_CHARS
    if is_short and not any(map(_has_steps, topic)):
        return topic + [section for section in later if not _is_under(section, topic[0].anchor)]
    return topic


def _is_under(section: Section, anchor: str) -> bool:
    return any(above.anchor == anchor for above in section.lineage())


def _leading_blocks(section: Section, room: int) -> str:
    least = 2 if section.heading else 1
    blocks = section.blocks[:least]
    for block in section.blocks[least:]:
        if sum(map(len, blocks)) + len(block) > room:
            return "\n\n".join([*blocks, LEFT_OUT])
        blocks.append(block)
    return "\n\n".join(blocks)


def _fit(topic: Topic, query: str, room: int) -> str:
    wanted = set(stems(query))
    best = max(topic, key=lambda s: (len(s.blocks) > 1, len(wanted.intersection(stems(s.text)))))
    kept = {id(best): _leading_blocks(best, room)}
    room -= len(kept[id(best)])
    for section in sorted(topic, key=lambda s: (not _is_remedy(s), not _has_steps(s))):
        if section is not best and len(section.text) <= room:
            kept[id(section)] = section.text
            room -= len(section.text) + 2
    pieces: list[str] = []
    for section in topic:
        if id(section) in kept or not pieces or not pieces[-1].endswith(LEFT_OUT):
            pieces.append(kept.get(id(section), LEFT_OUT))
    return "\n\n".join(pieces)


def excerpt(runbook: Runbook, topic_number: int, query: str, room: int) -> RunbookHit:
    """A hit of about `room` characters at most. Only a single larger block exceeds it."""
    page = topics(split_front_matter(runbook.markdown)[1])
    head = page[topic_number][0]
    headings = [section.heading for section in head.lineage() if section.heading]
    if headings and stems(headings[0]) == stems(runbook.title):
        del headings[0]
    return RunbookHit(
        source=f"{runbook.path}#{head.anchor or 'top'}",
        title_path=" > ".join(filter(None, [runbook.title, *headings])),
        text=_fit(_with_steps(page, topic_number), query, room),
        services=runbook.services,
    )
