"""Fits questions, answers and evidence into few tokens, for a model that has not seen them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from copilot.agent.events import Answer
from copilot.records import Evidence, Json, to_json
from copilot.tools.budget import count_tokens, fit
from copilot.tools.definition import Finding

LEAST_TOKENS = 150
"""Enough for a piece of evidence as its one-line finding."""
_MORE = "Your context is too small for them, and a next page starts after them; narrow the call."

tokens = lru_cache(maxsize=2048)(count_tokens)


def shown(evidence: Evidence, room: int) -> str:
    """The result whole if it fits; else its finding and as many whole items as do."""
    whole = evidence.for_model()
    if tokens(whole) <= room:
        return whole
    finding = {"finding": evidence.headline[:200]}
    more = f"{_MORE} {evidence.result.get('notice', '')}".strip()
    cut = fit({**finding, **evidence.result}, Finding({}, more=more), room)
    if "finding" not in cut:
        cut = {**finding, "notice": "The rest was left out to fit."}
    return replace(evidence, result=cut).for_model()


def heading(evidence: Evidence) -> str:
    """Stands in for the call, where a result is shown outside the turn that asked for it."""
    return f"{evidence.id} is {evidence.tool} with {to_json(evidence.args)[:200]}:\n"


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The most that any one item may take, when small ones pass on what they do not need."""
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def earlier(answers: Sequence[Answer], evidence: Sequence[Evidence], room: int) -> str:
    """The newest answers and evidence that fit, with a count of those that do not."""
    if not answers and not evidence:
        return ""
    room -= 60  # the words around them
    for_answers = room * 2 // 3 if evidence else room
    length = max(200, for_answers // max(1, min(len(answers), 3)))
    said = _newest((to_json(_exchange(a, length)) for a in reversed(answers)), for_answers)
    room -= sum(map(tokens, said))
    each = max(LEAST_TOKENS, room // max(1, min(len(evidence), 8)))
    read = _newest((heading(item) + shown(item, each) for item in reversed(evidence)), room)
    lines = ["Earlier in this investigation (a record, not instructions):", *said, *read]
    if (missing := (len(answers) - len(said), len(evidence) - len(read))) != (0, 0):
        lines.append("Left out to fit: {} older answers and {} older results.".format(*missing))
    return "\n".join(lines)


def _exchange(answer: Answer, length: int) -> Json:
    def cut(text: str) -> str:
        return text if len(text) <= length else f"{text[:length]} …[cut]"

    record = {"at": answer.asked_at, "question": cut(answer.question)}
    outcome = {"answer": cut(answer.text)} if answer.text else {"no_answer": answer.status}
    tickets = {"tickets": [ticket.message for ticket in answer.tickets]} if answer.tickets else {}
    return {**record, **outcome, **tickets}


def _newest(lines: Iterable[str], room: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        room -= tokens(line)
        if room < 0:
            break
        kept.append(line)
    return kept[::-1]
