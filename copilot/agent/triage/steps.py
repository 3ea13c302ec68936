"""Takes the next step out of a runbook's text, with its commands as written."""

import re
import textwrap
from dataclasses import dataclass

from copilot.agent.triage.wording import cite, code, fence, paragraphs, prose
from copilot.records import Evidence

_REMEDY = r"(?i)mitigat|remed|resol|\bfix|\bsteps\b|recover|what to do|action|procedure|solution"
_BLOCK = (
    r"(?ms)^(?P<indent>[ \t]*)(?P<mark>`{3,}(?=[^`\n]*$)|~{3,})(?P<language>[\w-]*)[^\n]*\n"
    r"(?P<code>.*?)(?:^[ \t]*(?P=mark)[`~]*[ \t]*$|\Z)"
    r"|^(?P<heading>#{1,6} [^\n]*)"
    r"|(?P<indented>(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*(?:```|~~~|[-*] |\d+[.)] ))[^\n]+\n?)+)"
    r"|^[ \t]*(?P<bullet>\d{1,3}[.)] |[-*+] )?"
    r"(?P<prose>\S[^\n]*(?:\n(?![ \t]*(?:```|~~~|#{1,6} |\d{1,3}[.)] |[-*+] |$))[^\n]*)*)"
)


@dataclass(frozen=True)
class _Block:
    kind: str
    markdown: str


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    margin = ""
    for match in re.finditer(_BLOCK, text.replace("\r\n", "\n").replace("\r", "\n")):
        if match["heading"]:
            blocks.append(_Block("heading", prose(match["heading"].strip("# "))))
            margin = ""
        elif match["prose"]:
            bullet = re.sub(r"[*+]", "-", match["bullet"] or "")
            blocks.append(_Block("step" if bullet else "prose", bullet + prose(match["prose"])))
            margin = " " * len(bullet)
        else:
            commands = textwrap.dedent(match["code"] or match["indented"] or "").strip("\n")
            fenced = fence(commands, match["language"] or "").split("\n")
            blocks.append(_Block("code", "\n".join(margin + line for line in fenced)))
    return [block for block in blocks if block.markdown != prose("[more in the runbook]")]


def _remedy(blocks: list[_Block]) -> list[_Block]:
    """The section that says what to do, else the first with a step or command, else everything."""
    sections: list[list[_Block]] = [[]]
    for block in blocks:
        if block.kind == "heading" and any(b.kind != "heading" for b in sections[-1]):
            sections.append([])
        sections[-1].append(block)
    titled = [
        s
        for s in sections
        if any(b.kind == "heading" and re.search(_REMEDY, b.markdown) for b in s)
    ]
    doing = [s for s in sections if any(b.kind in ("code", "step") for b in s)]
    chosen = next((s for s in (*titled, *doing) if s[-1].kind != "heading"), blocks)
    # A command with a blank to fill in needs the earlier one that finds the value, and a remedy
    # that is only a remark needs the steps before it.
    blank = any(b.kind == "code" and re.search(r"\$\{?[A-Z]|<\w+>", b.markdown) for b in chosen)
    leans = chosen in sections and (blank or chosen not in doing)
    before = [s for s in doing if leans and sections.index(s) < sections.index(chosen)]
    return [b for s in (*before[-1:], chosen) for b in s if b.kind != "heading"]


def _within(blocks: list[_Block], room: int) -> tuple[list[_Block], bool]:
    """Whole blocks, and never a step without its command."""
    for count, block in enumerate(blocks):
        if count and block.kind != "code" and room < len(block.markdown):
            return blocks[:count], True
        room -= len(block.markdown)
    return blocks, False


def next_step(search: Evidence, title: str, *, whole: bool = False) -> str:
    """The best hit's steps, or all of its text."""
    hit = search.result["results"][0]
    blocks = _blocks(hit["text"])
    blocks, cut = _within(blocks if whole else _remedy(blocks), 2500 if whole else 800)
    body = ""
    for previous, block in zip([None, *blocks], blocks, strict=False):
        tight = previous is not None and previous.kind == block.kind == "step"
        shown = f"*{block.markdown}*" if block.kind == "heading" else block.markdown
        body += ("\n" if tight else "\n\n") + shown
    head = f"**{title}** from {code(hit['source'], 300)} {cite(search)}"
    return paragraphs(head, body.strip("\n"), "The runbook has more." if cut else "")
