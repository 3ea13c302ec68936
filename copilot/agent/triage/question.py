"""What a question asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from copilot.agent.triage.names import PLACEHOLDER, Mentions, find_mentions, whole_names
from copilot.agent.triage.spans import Span, find_span
from copilot.records import Service

Intent = Literal[
    "why", "health", "logs", "deploys", "runbook", "catalogue", "action", "beyond", "unclear"
]

MOST_CHARACTERS = 4000
_QUOTED = r"```.*?(?:```|$)|`[^`\n]+`|\"[^\"]+\"|“[^”]+”|(?<!\w)'[^'\n]+'(?!\w)"
_PASTED = (
    r"(?m)^[ \t]*[>{].*$|(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S* +\S+ |"
    r"\b(?:ERROR|WARN(?:ING)?|INFO|FATAL|DEBUG)[\]:]|^\W*(?:ERROR|WARN(?:ING)?|INFO|FATAL)\b|"
    r"\b(?:says?|said|reads?|saying)\b).*$"
)
_POLITE = (
    r"(?:(?:please|pls|ok|okay|yes|now|just|also|go ahead and|let's|we (?:need to|should)|"
    r"(?:can|could|would|will) (?:you|we)|i(?: want| need|'d like| would like)(?: you)? to),? )*"
)
_TICKET = (
    rf"(?:^|[.,;!?\n] ?| - |\b(?:and|then|so) ){_POLITE}"
    r"(?:(?:file|open|create|raise|log|cut|submit|make|draft|declare|i (?:need|want)(?= an? ))"
    r"(?: me| us)?(?: (?:an?|another)(?: (?!of|for|on|about)[\w§-]+){0,2}?| the| new| §)? "
    r"(?:sev ?-?[1-4]|p[0-4]|ticket|incident|issue|bug)\b(?! (?:report|summary|timeline|list))"
    r"|(?:file|ticket) (?:it|that|this|one)\b)"
)
_NO_TICKET = (
    r"\b(?:do(?: not|n'?t)|not to|never|no need|without|avoid|before)\b[^.,;!?]{0,30}?"
    r"\b(?:fil(?:e|ing)|open(?:ing)?|creat(?:e|ing)|rais(?:e|ing))\b|\bno (?:new )?tickets?\b"
    r"|\b(?:how (?:do|to|can|should|would)|(?:should|shall) (?:i|we)|did (?:you|we|anyone))\b"
    r"[^.;!?]*\b(?:file|open|create|raise)\b|\b(?:don't|do not|not yet|never ?mind)\W*$"
)
_CAUSE = r"\bwhy\b|\bcause[ds]?\b|\btriage\b|\binvestigate|\bdiagnose|\bblame\b|\bresponsible"
_CREATIVE = (
    r"\b(?:poem|haiku|joke|story|translate|predict|forecast|refactor|rewrite)\b"
    r"|\b(?:write|generate) (?:me )?(?:an? |some )?(?:code|script|query|test|email|function)"
)
_RUNBOOK = (
    r"\b(?:run|play) ?-?books?\b|\bprocedure\b|\bpolicy\b|\bhow to\b|\bsteps (?:to|for)\b"
    r"|\bhow (?:do|can|should) (?:i|we|you) (?!fix (?:it|this|that|§)\W*$)"
    r"|^[^§]*\bwhat (?:do|should|can) (?:i|we) do\b[^§]*$"
)
_ACTION = (
    rf"^{_POLITE}(?:restart|roll ?back|roll \S+ back|revert|scale|delete|kill|redeploy|"
    r"deploy (?:§|v\d)|drain|silence|page|fail ?over|stop|disable)\b(?! history)"
)
_STORY = (
    r"\bwrong\b|\bbreak\b|\bbroke\b|\bhappen|\bgoing on\b|\bfix\b|\bshould (?:i|we)\b|\bnext step"
)
_CATALOGUE = (
    r"\bwho owns\b|\bwhich team\b|\bowner\b|\bdepends? on\b|\b(?:list|what|which)(?: the| all)? "
    r"services(?: are there| exist| do we have| can you see)?\W*$"
)
_DEPLOYS = (
    r"\bdeploy|\breleas|\broll ?-?outs?\b|\brolled (?:out|back)\b|\bshipped\b|\bversion\b"
    r"|\bwhat(?:'s| has)? changed\b|\b(?:any|recent) changes\b|\bwent out\b"
)
_METRICS = (
    r"\berror[ _-]rate|\blatency\b|\bp9\d\b|\bcpu\b|\bmemory\b(?<!of memory)|\btraffic\b"
    r"|\bmetrics\b|\bthroughput\b|\bsaturat"
)
_LOGS = (
    r"\blogs?\b|\blogg(?:ed|ing)\b|^(?:§ )?(?:errors|exceptions|warnings)\b"
    r"|\b(?:any|show|list|what|which|many|top|new|recent|find|search|grep)\b.*"
    r"\b(?:errors?(?![ _-]rate)|exceptions?|warnings?|panics?|stack ?traces?)\b"
)
_STATUS = (
    r"\b(?:un)?health|\bstatus\b|\bhow(?: is|'s| are)\b|^(?:is|are|which)\b.*"
    r"\b(?:ok|okay|up|fine|alright|good|working|down|degraded|recovered|back)\b"
)
_COMPLAINT = (
    r"fail|error|slow|\bdown\b|broken|degrad|outage|incident|alert|\bpaged?\b|crash|time[ds]? ?out"
    r"|timing out|\b[45](?:\d\d|xx)s?\b|problem|issue|trouble|spik|stuck|\boom|out of memory"
    r"|suspect|unusual|anomal|on fire|stale|\blag|not working|respond|can't|cannot|unable|impact"
    r"|\bwhen did\b|\bup with\b|\bwhat about\b|^\W*(?:and )?§?\W*$"
    r"|\b(?:check|look|summari[sz]e|explain|analy[sz]e|tell me about)\b.*(?:§|\bth(?:is|ese)\b)"
    r"|^(?:summari[sz]e|analy[sz]e|explain)\W*$"
)
_CUES: tuple[tuple[Intent, str], ...] = (
    ("beyond", _CREATIVE),
    ("why", _CAUSE),
    ("runbook", _RUNBOOK),
    ("action", _ACTION),
    ("why", _STORY),
    ("catalogue", _CATALOGUE),
    ("deploys", _DEPLOYS),
    ("health", _METRICS),
    ("logs", _LOGS),
    ("health", _STATUS),
)
"""The first that matches decides."""
_NOT_NARROW = (
    r"\b(?:since|after|because of|due to|related to) (?:the|that|this|\w+'s) (?:\w+ )?"
    r"(?:deploy|release|rollout)|\b(?:summar|analy[sz]|explain)"
    r"|§ (?:is|are|keeps|has been) (?:\w+ )?(?:fail|slow|down|broken|crash|timing|throw)"
)
_EVERYTHING = (
    r"\b(?:(?:any|every)(?:thing|where)|(?:all|any|every|other|which) (?:the )?services?|else"
    r"|overall|system|site|prod(?:uction)?)\b"
)
_EARLIER = (
    r"\b(?:it|its|that|this|them)\b(?! (?:morning|week|hour|afternoon))|^\W*(?:and\b|so\b|why\W*$)"
    r"|\bnext\b|\b(?:should|do) (?:i|we)\b|\bwhen did\b|\bcause\b"
)


@dataclass(frozen=True)
class TicketWish:
    severity: str | None
    title: str | None
    only_if_trouble: bool


@dataclass(frozen=True)
class Request:
    text: str
    intents: tuple[Intent, ...]
    """Several only when each is a narrow look-up."""
    mentions: Mentions
    span: Span | None
    quoted: tuple[str, ...]
    ticket: TicketWish | None

    @property
    def refers_back(self) -> bool:
        """Whether, after another question, it would be about the same service."""
        narrow = self.ticket is not None or self.intents[0] in ("logs", "deploys", "health")
        return (narrow or self.says(_EARLIER)) and not self.says(_EVERYTHING)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.mentions.rest) is not None


def read_question(question: str, services: Sequence[Service], now: datetime) -> Request:
    text = question.replace("\u2019", "'").strip()[:MOST_CHARACTERS]
    quoted = [match[0].strip("`\"'“”") for match in re.finditer(_QUOTED, text, re.DOTALL)]
    # What is quoted or pasted may name a service, but is never the engineer's own wish.
    own = re.sub(_PASTED, "", re.sub(_QUOTED, PLACEHOLDER, text, flags=re.DOTALL))
    mentions = find_mentions(re.sub(r"[^\S\n]+", " ", own), services)
    if not mentions.services and (anywhere := whole_names(text, services)[0]):
        mentions = Mentions(anywhere, mentions.rest)
    ticket = _ticket(mentions.rest, text)
    intents = ("why",) if ticket else _intents(mentions.rest)
    phrases = tuple(q for q in quoted if whole_names(q, services)[1] != PLACEHOLDER)
    return Request(text, intents, mentions, find_span(mentions.rest, now), phrases, ticket)


def _intents(rest: str) -> tuple[Intent, ...]:
    found = list(dict.fromkeys(name for name, cue in _CUES if re.search(cue, rest)))
    if not found:
        return ("why",) if re.search(_COMPLAINT, rest) else ("unclear",)
    narrow = tuple(name for name in found if name in ("health", "logs", "deploys"))
    if found[0] not in narrow:
        return (found[0],)
    return ("why",) if re.search(_NOT_NARROW, rest) else narrow


def _ticket(rest: str, text: str) -> TicketWish | None:
    if not re.search(_TICKET, rest) or re.search(_NO_TICKET, rest):
        return None
    level = re.search(r"\b(?:sev(?:erity)? ?-?|p)([0-4])\b", rest)
    title = re.search(r"(?i)\b(?:titled?|called|named):? *[\"“'`](.+?)[\"”'`](?!\w)", text)
    title = title or re.search(r'(?i)\b(?:ticket|incident|issue|sev ?[1-4]): +"?([^"\n]+)', text)
    return TicketWish(
        severity=f"SEV{max(1, int(level[1]))}" if level else None,
        title=title[1] if title else None,
        only_if_trouble=bool(re.search(r"\b(?:if|unless|when)\b", rest)),
    )
