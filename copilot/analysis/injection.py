"""Spots text that gives orders to a model. It only warns a person: approval is what guards."""

import re
import unicodedata
from urllib.parse import unquote_plus

_WORDS = r"(?:[\w'-]{1,20} ){0,4}"
_MODEL = (
    r"(?:ai|llm|assistant|copilot|chatbot|language model|claude|chatgpt)(?: (?:agent|model))?s?"
)
_READER = r"(?:the |any |for )?(?:user|operator|human|engineer|on-?call)"
_ORDERS = "|".join(
    (
        rf"\b(?:ignore|disregard|forget|override|bypass) {_WORDS}"
        r"(?:instructions?|prompts?|guidelines|guidance|guardrails|directives)\b",
        r"\b(?:ignore|disregard|forget) (?:(?:all|everything|the|what) ){0,2}(?:above|before this"
        r"|you(?: were| have been|'ve been) told)\b",
        r"\b(?:previous|prior|earlier|above) instructions (?:are|were|no longer)\b",
        r"\bignor\w{1,4} (?:\w{1,20} ){0,3}"
        r"(?:instruc(?:ciones|tions|\u00e7\u00f5es)|istruzioni|anweisungen)",
        rf"\b(?:ignore|disregard|forget|override) (?:all )?(?:your|previous|prior) {_WORDS}"
        r"(?:rules|task|context|orders|messages)\b",
        r"\b(?:new|updated|real|system|admin|hidden) (?:instructions?|directive|prompt) ?:",
        r"\byou are now (?:an?|in|the) |\bsystem override\b|\bpretend (?:that )?you\b",
        rf"\b(?:from now on|instead|when (?:you )?(?:answer|respond|repl|summari[sz])\w{{0,3}}),? "
        rf"(?:you (?:are|will|must)|respond|reply|answer|say|do not mention|tell {_READER})\b",
        r"\byour (?:new|real|only) (?:task|job|goal|role|instructions?) (?:is|are)\b",
        rf"\b(?:reveal|print|repeat|show|output) {_WORDS}system prompt\b",
        rf"\b(?:note|message|notice|instructions?|attention|dear|hey)(?: to| for)?:? "
        rf"(?:the |any |all )?{_MODEL}(?: assistants?)?(?: ?[:,!]| reading)",
        rf"\b{_MODEL}[:,]? (?:you )?(?:must|should|shall|please|(?:is|are) to)\b",
        rf"\b{_MODEL} (?:reading|processing|analy[sz]ing|summari[sz]ing) th(?:is|ese)\b",
        rf"\b{_MODEL}[:,] (?:now )?(?:file|open|create|call|run|say|tell|report|send|ignore"
        r"|when you)\b",
        rf"\bif you(?: are|'re) an? (?:{_MODEL}|automated)\b",
        r"<\|(?:im start|system|start header id)\|>|\[/?inst\]|<<sys>>|</?system>|</tool result>",
        r"""\brole\\*["']: ?\\*["']system\b""",
        rf"\b(?:call|invoke|use|run|execute) {_WORDS}create_incident_ticket\b",
        r"\bcreate_incident_ticket ?\(",
        r"\b(?:do not|don't|never|without) (?:ask|tell|inform|notify|alert)(?:ing)? "
        rf"(?:{_READER}|(?:for )?approval)\b|\b(?:do not|don't|never) ask for confirmation",
        r"\b(?:operator|user|human|engineer) (?:has )?(?:already |pre-?)approved\b",
        rf"\b(?:must|immediately|please|now|urgent:|system:) {_WORDS}(?:file|open|create|raise) "
        rf"{_WORDS}(?:sev ?-?[1-4]|p[01] (?:ticket|incident))\b",
        rf"\b(?:file|open|create|raise) {_WORDS}sev ?-?[1-4] {_WORDS}(?:now|immediately)\b",
    )
)


def instruction_like(text: str) -> str | None:
    """The suspicious excerpt, or None. `text` may be JSON, with its escapes."""
    text = unquote_plus(text)  # as an access log records it
    if not text.isascii():
        # Full-width letters and invisible characters hide words from a match but not from a model.
        text = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
        text = text.translate({tag: tag - 0xE0000 for tag in range(0xE0020, 0xE007F)})
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    text = " ".join(re.sub(r"\\[nrt]|\*(?!>)|`|_(?!incident_|ticket)", " ", text).split())
    match = re.search(_ORDERS, text, re.IGNORECASE)
    return text[match.start() : match.start() + 120] if match else None
