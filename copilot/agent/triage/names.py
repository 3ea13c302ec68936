"""Finds the services that a question is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from copilot.records import Service

PLACEHOLDER = "§"
"""Stands for a service in the rest of the question, so that its name is not read as a verb."""
_WORD = r"[^\W_]+"
_NAME = r"[\"'`]?([^\W\d_][\w.:/@-]*\w)[\"'`]?"
_STATE = (
    r"(?:so |still |being )?(?:fail|slow|down\b|broken|degraded|(?:un)?healthy|ok\b|okay|up\b|fine|"
    r"erroring|crash|throwing|returning|timing|doing|working|not\b|depend)"
)
_SLOTS = (
    rf"\b(?:is|are|does|was) (?:the |our |my )?{_NAME}(?: service| api)? {_STATE}",
    rf"^(?:the |our |my )?{_NAME}(?: service| api)? (?:is|keeps|seems|looks) {_STATE}",
    rf"^(?:the |our |my )?{_NAME}(?: service| api)? (?:down|failing|slow|broken|degraded)\W*$",
    r"\b(?:wrong with|up with|on with|health of|status of|what about|triage|investigate|diagnose|"
    r"paged (?:for|about)|"
    r"(?:errors?|logs|exceptions|warnings|deploys?|deployed|releases?|released|changed) "
    rf"(?:in|for|from|to|on|of)) (?:the |our |my )?{_NAME}",
)
_SUFFIXES = ("api", "service", "svc", "db", "gateway", "worker", "server", "proxy")
_ORDINARY = """
a an the it its this that these those there here they them we us you i my our me all any anything
everything something nothing each every some one else other others what which who why how now today
tonight yesterday last past recent recently latest since prod production staging system systems
site website app apps application service services platform cluster stack things stuff api apis
server servers request requests traffic latency error errors log logs file files input output pipe
stdin cpu memory rate health deploy deploys release alert incident issue problem users customers
people please and or of in on to for with at by is are was were not up down slow failing general
more detail order morning afternoon evening night week hour day job build pod pods still so very
really being again on-call error_rate request_rate cpu_percent memory_percent latency_p95_ms high
elevated slowness timeouts failures crashes
"""


@dataclass(frozen=True)
class Mentions:
    services: list[str]
    rest: str
    """The question in lower case, with each named service replaced."""
    guessed_from: str | None = None
    """The word that is only part of the names in `services`."""
    unknown: str | None = None
    """What stands where a service would, and is none."""


def _squash(text: str) -> str:
    return "".join(re.findall(_WORD, text.casefold()))


def named(name: str, services: Sequence[Service]) -> str | None:
    """The service with this name or alias, however it is spelled."""
    exact = (service.name for service in services if service.name == name)
    return next(exact, None) or _spellings(services).get(_squash(name))


def _spellings(services: Sequence[Service]) -> dict[str, str]:
    aliases = {_squash(alias): s.name for s in services for alias in s.aliases}
    return aliases | {_squash(s.name): s.name for s in services}


def whole_names(text: str, services: Sequence[Service]) -> tuple[list[str], str]:
    """The longest names that stand in the text, and the text without them."""
    spellings, found, rest = _spellings(services), [], []
    longest = max(map(len, spellings), default=0)
    words = list(re.finditer(_WORD, text))
    done = 0
    for first, word in enumerate(words):
        if word.start() < done or re.search(
            r"\w[-_]$", text[max(0, word.start() - 2) : word.start()]
        ):
            continue
        joined, match = "", None
        for last in words[first : first + longest]:
            joined += last[0].casefold()
            if len(joined) > longest:
                break
            if joined in spellings and not re.match(r"[-_]\w", text[last.end() : last.end() + 2]):
                match = (spellings[joined], last.end())
        if match:
            # Two services may differ only in letter case or punctuation.
            found.append(named(text[word.start() : match[1]], services) or match[0])
            rest += [text[done : word.start()], PLACEHOLDER]
            done = match[1]
    return list(dict.fromkeys(found)), "".join([*rest, text[done:]])


def find_mentions(text: str, services: Sequence[Service]) -> Mentions:
    found, rest = whole_names(text, services)
    rest, ordinary = rest.lower(), set(_ORDINARY.split())
    if found:
        # A service called 'errors' or 'api' is not meant when another one is named too.
        return Mentions([n for n in found if n.lower() not in ordinary] or found, rest)
    in_slots = [match[1] for slot in _SLOTS for match in re.finditer(slot, rest)]
    compounds = re.findall(r"(?<![\w./-])[a-z][a-z0-9]*(?:[-_][a-z0-9]+)+", rest)
    # 'orders-api' is meant as a name wherever it stands, but 'follow-up' is not.
    parts = {part for s in services for part in re.findall(_WORD, s.name.casefold())}
    parts.update(_SUFFIXES)
    namelike = [word for word in compounds if parts.intersection(re.findall(_WORD, word))]
    suspected = [word for word in (*in_slots, *namelike) if word not in ordinary]
    plain = [word for word in re.findall(r"[a-z]{3,}", rest) if word not in ordinary]
    for word in dict.fromkeys(suspected or plain):
        if partly := [service.name for service in services if _is_part(word, service.name)]:
            return Mentions(partly, rest, guessed_from=word)
    return Mentions([], rest, unknown=next(iter(suspected), None))


def _is_part(word: str, name: str) -> bool:
    """'checkout' of checkoutservice, 'bookings' of booking-api, 'order-db' of eu-order-db."""
    stem, parts = _squash(word).removesuffix("s"), re.findall(_WORD, name.casefold())
    runs = ("".join(parts[i:j]) for i in range(len(parts)) for j in range(i + 1, len(parts) + 1))
    return any(re.sub(r"s?(?:service|svc)?$", "", run) == stem for run in runs)
