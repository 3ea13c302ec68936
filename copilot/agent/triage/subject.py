"""The service and the time that an alert or an earlier answer implies."""

from collections.abc import Sequence
from datetime import datetime

from copilot.agent.alert import Alert
from copilot.agent.events import Answer
from copilot.agent.triage.reads import HEALTH, LEAD_IN, USUAL_WINDOW, data
from copilot.agent.triage.spans import Span
from copilot.clock import parse_time
from copilot.records import Evidence


def alert_span(alert: Alert, now: datetime) -> Span | None:
    """The usual window, or as much more as reaches back past the alert's start."""
    if alert.starts_at is None or alert.starts_at > now:
        return None
    return Span(min(alert.starts_at - LEAD_IN, now - USUAL_WINDOW), now, alert.starts_at)


def without_sweeps(evidence: Sequence[Evidence], answers: Sequence[Answer]) -> list[Evidence]:
    """A question that made one kind of read of several services was about none of them."""
    swept = {
        item.id
        for answer in answers
        if len({item.tool for item in answer.evidence if item.args.get("service") != "*"}) == 1
        and len({str(item.args.get("service")) for item in answer.evidence}) > 1
        for item in answer.evidence
    }
    return [item for item in evidence if item.id not in swept]


def last_subject(earlier: Sequence[Evidence], now: datetime) -> tuple[str, Span | None] | None:
    """The service last asked about, rather than a dependency that it led to, and any long span."""
    reads = [e for e in earlier[-40:] if not e.is_error and e.args.get("service")]
    if not reads:
        return None
    subject = reads[-1].args["service"]
    if subject == "*":
        suspects = data(reads[-1]).get("suspects")
        return (suspects[0]["service"], None) if suspects else None
    span = None
    for read in reversed(reads):
        result = data(read)
        if read.tool == HEALTH and "dependencies" in result:
            led_to = result.get("likely_origin", {}).get("path", [result["service"]])
            if subject not in led_to:
                break
            subject, start = result["service"], parse_time(result["window"]["start"])
            span = Span(start, now) if now - start > USUAL_WINDOW + LEAD_IN else None
    return subject, span
