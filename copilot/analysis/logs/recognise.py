"""Tells piped logs from a piped question."""

import re

_LONGEST_QUESTION = 2000
_MOST_QUESTION_LINES = 10
_ASKS = re.compile(
    r"(?i)\s*(?:why|what|which|who|when|where|how|is|are|was|did|does|do|can|could you|should"
    r"|please|show|list|check|find|explain|tell|investigate|summari[sz]e)\b"
)


def looks_like_logs(text: str) -> bool:
    """Anything long is logs. A short text is, if it has times, levels, records or a trace."""
    from copilot.analysis.logs.cleaning import clean
    from copilot.analysis.logs.forms import Role
    from copilot.analysis.logs.lines import read_line

    if len(text) > _LONGEST_QUESTION:
        return True
    cleaned = clean(text.encode("utf-8", "replace")).decode()
    lines = [line for line in cleaned.splitlines() if line.strip()]
    if len(lines) > _MOST_QUESTION_LINES:
        return True
    if not lines or _ASKS.match(lines[0]):
        return False
    readings = [read_line(line) for line in lines]
    marked = sum(
        bool(form.timed or form.stream or is_record or form.role not in (Role.PLAIN, Role.INDENTED))
        for form, _, _, is_record in readings
    )
    if any(line.rstrip().endswith("?") for line in (lines[0], lines[-1])):
        return marked == len(lines)
    return marked > 0 or len(lines) > 3
