"""A health result for people: one service's metrics, or the board of suspects."""

from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.text import Text

from copilot.records import Chart, Evidence, Json
from copilot.terminal.screen import field, moment, text, window
from copilot.terminal.sparkline import legend, marks, sparkline
from copilot.terminal.text import one_line

_STYLES = {"healthy": "good", "degraded": "bad", "down": "bad"}
_NAMES = {
    "error_rate": "errors",
    "latency_p95_ms": "p95",
    "request_rate": "traffic",
    "cpu_percent": "cpu",
    "memory_percent": "memory",
}
WIDEST_LINE = 60


def draw(evidence: Evidence) -> Iterator[RenderableType]:
    result = evidence.result
    if "suspects" in result:
        yield from _board(evidence)
        return
    yield title(evidence)
    yield text(one_line(result["reason"]))
    yield ""
    yield metrics(evidence)
    if evidence.charts:
        yield text(legend(), "dim")
    yield ""
    before = result.get("deploy_before_change")
    if before:
        yield field("Deploy", f"{_deploy(before)}, {before['minutes_before_change']} min before")
    if "last_deploy" in result and not (before and before.items() >= result["last_deploy"].items()):
        last = result["last_deploy"]
        yield field("Last deploy", _deploy(last) if last else "none in the last day")
    if dependencies := result.get("dependencies"):
        states = [Text.assemble(one_line(d["service"]), " ", _status(d)) for d in dependencies]
        yield field("Depends on", Text(", ").join(states))
    if origin := result.get("likely_origin"):
        yield field("Likely origin", f"{origin['service']}: {origin['reason']}")
    if result.get("not_measured"):
        yield field("Not measured", ", ".join(result["not_measured"]))
    baseline = f"; baseline {window(result['baseline'])}" if result.get("baseline") else ""
    yield text(f"Window {window(result['window'])}{baseline}", "dim")


def title(evidence: Evidence) -> Text:
    result = evidence.result
    since = _since(result, result, " UTC")
    return Text.assemble((one_line(result["service"]), "bold"), " ", _status(result), since)


def _since(row: Json, result: Json, zone: str = "") -> str:
    if not row.get("began"):
        return ""
    began = moment(row["began"], result)
    if "ended" in row:
        return f" now, but not from {began} to {moment(row['ended'], result)}{zone}"
    return f" since {began}{zone}"


def metrics(evidence: Evidence) -> RenderableType:
    charts = {chart.key: chart for chart in evidence.charts}
    rows = [
        (_NAMES.get(m["metric"], m["metric"]), charts.get(m["metric"]), _figures(m))
        for m in evidence.result["metrics"]
    ]
    return _Lines(rows)


def _board(evidence: Evidence) -> Iterator[RenderableType]:
    result, charts = evidence.result, {chart.key: chart for chart in evidence.charts}
    tally = ", ".join(f"{count} {status}" for status, count in result["by_status"].items())
    yield text(f"{result['services_checked']} services checked: {tally}", "bold")
    for rank, suspect in enumerate(result["suspects"], 1):
        since = _since(suspect, result)
        yield ""
        yield Text.assemble(
            f"{rank:>2} ", (one_line(suspect["service"]), "bold"), " ", _status(suspect), since
        )
        if chart := charts.get(suspect["service"]):
            yield _Lines([("", chart, Text())])
        deploy = suspect.get("deploy_before_change")
        reason = suspect["reason"] + (f"; after deploy {_deploy(deploy)}" if deploy else "")
        yield Padding(text(one_line(reason)), (0, 0, 0, 3))
    yield "" if result["suspects"] else "No suspects."
    for blind in ("no_data", "no_traffic"):
        if result.get(blind):
            yield field(blind.replace("_", " ").capitalize(), ", ".join(result[blind]))
    key = f"; {legend()}" if charts else ""
    yield text(f"Window {window(result['window'])}{key}", "dim")


class _Lines:
    """Names, sparklines and figures. The sparklines take the room that is left."""

    def __init__(self, rows: list[tuple[str, Chart | None, Text]]) -> None:
        self._rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        names = min(
            max((len(name) for name, _, _ in self._rows), default=0), options.max_width // 4
        )
        figures = max((len(row[2]) for row in self._rows), default=0)
        width = max(12, min(WIDEST_LINE, options.max_width - names - figures - 5))
        any_onset = any(chart and chart.onset is not None for _, chart, _ in self._rows)
        for row in self._rows:
            name, chart, figure = row
            label = Text(one_line(name))
            label.truncate(names, overflow="ellipsis", pad=True)
            line = sparkline(chart, width) if chart else " " * (width + 2)
            yield Text.assemble(label, " ", line, "  ", figure)
            # Deploys are the same for every metric, so they are marked only where they matter.
            if chart and (chart.onset is not None or (not any_onset and row is self._rows[-1])):
                under = marks(chart, width)
                yield from [Text.assemble(" " * (names + 1), under)] if under else []


def _figures(metric: Json) -> Text:
    if metric["current"] is None:
        return Text(metric["state"], "warn")
    troubled = metric["state"] in ("high", "low", "over_limit")
    usual = metric["baseline"]
    against = "no baseline" if usual is None else f"usual {_amount(usual, metric['unit'])}"
    state = f", {metric['state']}" if metric["state"] in ("recovered", "unconfirmed") else ""
    now = (_amount(metric["current"], metric["unit"]), "bad" if troubled else "")
    return Text.assemble(now, (f" ({against}{state})", "dim"))


def _amount(value: float, unit: str) -> str:
    if unit in ("fraction", "percent"):
        return f"{value * (100 if unit == 'fraction' else 1):.3g}%"
    suffix = {"ms": " ms", "per second": "/s"}.get(unit, "")
    return f"{value:,.0f}{suffix}" if abs(value) >= 100 else f"{value:.3g}{suffix}"


def _status(row: Json) -> Text:
    return Text(row["status"].replace("_", " "), _STYLES.get(row["status"], "warn"))


def _deploy(deploy: Json) -> str:
    when = "" if deploy["minutes_ago"] is None else f" {deploy['minutes_ago']} min ago"
    return f"{deploy['version']}{when}" + (f" by {deploy['author']}" if deploy["author"] else "")
