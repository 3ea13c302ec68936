"""Each tool's result, drawn for people. A tool without a view of its own is shown as JSON."""

import json
from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from copilot.records import Evidence
from copilot.terminal import health_view
from copilot.terminal.screen import field, moment, table, text, window
from copilot.terminal.sparkline import legend, sparkline
from copilot.terminal.text import one_line

_LEVELS = {"FATAL": "bad", "ERROR": "red", "WARN": "warn"}
SAMPLE_LINES = 8
TREND_WIDTH = 16


def draw(evidence: Evidence) -> list[RenderableType]:
    result = evidence.result
    if evidence.is_error:
        return [text(result.get("error", evidence.headline), "bad")]
    try:
        parts = list(_VIEWS[evidence.tool](evidence))
    except (KeyError, TypeError):  # another tool, or a result that was cut out of shape
        return [text(json.dumps(result, indent=2, ensure_ascii=False))]
    remarks = [*result.get("gaps", ()), *result.get("notes", ()), result.get("note")]
    return parts + [text(one_line(r), "warn") for r in (*remarks, result.get("notice")) if r]


def pictures(evidence: Sequence[Evidence]) -> list[RenderableType]:
    """The metrics of the services that a triage is about: the unhealthy ones, or else the first."""
    drawable = [item for item in evidence if item.charts and "metrics" in item.result]
    chosen = [item for item in drawable if item.result["status"] != "healthy"][:2] or drawable[:1]
    parts: list[RenderableType] = []
    for item in chosen:
        parts.append(Text.assemble(health_view.title(item), (f" [{item.id}]", "dim")))
        parts.append(health_view.metrics(item))
    return [*parts, text(legend(), "dim"), ""] if parts else []


def _logs(evidence: Evidence) -> Iterator[RenderableType]:
    result, charts = evidence.result, {chart.key: chart for chart in evidence.charts}
    yield text(one_line(evidence.headline), "bold")
    for signature in result["signatures"]:
        trend, chart = signature["trend"], charts.get(signature["id"])
        fresh = trend in ("new", "rising")
        seen = " to ".join(moment(signature[key], result) for key in ("first_seen", "last_seen"))
        yield ""
        yield Text.assemble(
            (f"{signature['level']:<5}", _LEVELS.get(signature["level"], "dim")),
            (f"{signature['count']:>8,} ", "bold"),
            (f"{'' if trend == 'unknown' else trend:<7}", "bad" if fresh else "dim"),
            sparkline(chart, TREND_WIDTH, alarming=fresh)[1:] if chart else "",
            (f" {seen if signature['first_seen'] else 'no times'}  {signature['id']}", "dim"),
        )
        yield Padding(text(signature["template"]), (0, 0, 0, 2))
        lines = signature["sample"].splitlines()
        more = [f"… {len(lines) - SAMPLE_LINES} more lines"] if len(lines) > SAMPLE_LINES else []
        if signature["sample"] != signature["template"]:
            yield Padding(text("\n".join(lines[:SAMPLE_LINES] + more), "dim"), (0, 0, 0, 2))
    yield ""
    if left_out := {why: count for why, count in result.get("left_out", {}).items() if count}:
        yield field(
            "Left out", ", ".join(f"{n} {w.replace('_', ' ')}" for w, n in left_out.items())
        )
    if result.get("next_page"):
        yield field("More", f"--page {result['next_page']}")
    yield text(f"Window {window(result['window'])}", "dim")


def _deploys(evidence: Evidence) -> Iterator[RenderableType]:
    result = evidence.result
    yield text(one_line(evidence.headline), "bold")
    for deploy in result["deploys"]:
        about = "about " if deploy.get("time_is_approximate") else ""
        when = f"{about}{moment(deploy['time'], result)} UTC, {deploy['minutes_ago']} min ago"
        facts = [when if deploy["time"] else "time unknown", deploy["outcome"], deploy["author"]]
        yield ""
        yield Text.assemble(
            (one_line(deploy["version"]), "cite"), "  ", one_line(" · ".join(filter(None, facts)))
        )
        if deploy["summary"]:
            yield Padding(text(deploy["summary"]), (0, 0, 0, 2))
    yield ""
    yield text(f"Window {window(result['window'])}", "dim")


def _runbooks(evidence: Evidence) -> Iterator[RenderableType]:
    from copilot.terminal.markdown import Markdown

    for rank, hit in enumerate(evidence.result["results"], 1):
        yield from [""] * (rank > 1)
        yield text(f"{rank}. {one_line(hit['title_path'])}", "bold")
        yield text(one_line(hit["source"]), "dim")
        yield ""
        yield Markdown(hit["text"])


def _ticket(evidence: Evidence) -> Iterator[RenderableType]:
    yield table(["", ""], evidence.args.items())
    yield text(evidence.result["message"], "bold")


_VIEWS: dict[str, Callable[[Evidence], Iterator[RenderableType]]] = {
    "get_service_health": health_view.draw,
    "query_logs": _logs,
    "get_recent_deploys": _deploys,
    "search_runbooks": _runbooks,
    "create_incident_ticket": _ticket,
}
