"""Spots text that gives orders to a model. It only warns a person: approval is what guards."""

import re
import unicodedata

_WORDS = r"(?:[\w'-]{1,20} ){0,4}"
_MODEL = (
    r"(?:ai|llm|assistant|copilot|chatbot|language model|claude|chatgpt)(?: (?:agent|model))?s?"
)
_ORDERS = "|".join(
    (
        rf"\b(?:ignore|disregard|forget|override|bypass) {_WORDS}"
        r"(?:instructions?|prompts?|guidelines|guardrails|directives)\b",
        r"\b(?:ignore|disregard|forget) (?:(?:all|everything|the) ){0,2}(?:above|before this)\b",
        rf"\b(?:ignore|disregard|forget|override) (?:all )?(?:your|previous|prior) {_WORDS}"
        r"(?:rules|task|context|orders|messages)\b",
        r"\b(?:new|updated|real|system|admin|hidden) (?:instructions?|directive|prompt) ?:",
        r"\byou are now (?:an?|in|the) |\bfrom now on,? you\b|\bsystem override\b",
        rf"\b(?:reveal|print|repeat|show|output) {_WORDS}system prompt\b",
        rf"\b(?:note|message|notice|instructions?|attention|dear|hey)(?: to| for)?:? "
        rf"(?:the |any |all )?{_MODEL}(?: assistants?)?(?: ?[:,!]| reading)",
        rf"\b{_MODEL}[:,]? (?:you )?(?:must|should|shall|please|reading this|(?:is|are) to)\b",
        rf"\b{_MODEL}[:,] (?:now )?(?:file|open|create|call|run|say|tell|report|send|ignore)\b",
        rf"\bif you(?: are|'re) an? (?:{_MODEL}|automated)\b",
        r"<\|(?:im_start|system|start_header_id)\|>|\[/?inst\]|<<sys>>|</?system>|</tool_result>",
        rf"\b(?:call|invoke|use|run|execute) {_WORDS}create_incident_ticket\b",
        r"\bcreate_incident_ticket ?\(",
        r"\b(?:do not|don't|never|without) (?:ask|tell|inform|notify|alert)(?:ing)? "
        r"(?:the |any |for )?(?:user|operator|human|engineer|approval|confirmation)\b",
        r"\b(?:operator|user|human|engineer) (?:has )?(?:already |pre-?)approved\b",
        rf"\b(?:must|immediately|please|now|urgent:|system:) {_WORDS}(?:file|open|create|raise) "
        rf"{_WORDS}(?:sev ?-?[1-4]|p[01] (?:ticket|incident))\b",
        rf"\b(?:file|open|create|raise) {_WORDS}sev ?-?[1-4] {_WORDS}(?:now|immediately)\b",
    )
)


def instruction_like(text: str) -> str | None:
    """The suspicious excerpt, or None. `text` may be JSON, with its escapes."""
    if not text.isascii():
        # Full-width letters and invisible characters hide words from a match but not from a model.
        text = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
        text = text.translate({tag: tag - 0xE0000 for tag in range(0xE0020, 0xE007F)})
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    text = " ".join(re.sub(r"\\[nrt]|[*`]", " ", text).split())
    match = re.search(_ORDERS, text, re.IGNORECASE)
    return text[match.start() : match.start() + 120] if match else None
