"""Reads an Alertmanager webhook body or API reply, for the service and the time."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from copilot.clock import iso, parse_time
from copilot.records import Json

SERVICE_LABELS = (
    *("service", "service_name", "app", "app_kubernetes_io_name", "application"),
    *("deployment", "statefulset", "daemonset", "container", "job"),
)
_SEVERITIES = ("critical", "page", "error", "high", "warning")


@dataclass(frozen=True)
class Alert:
    """The alert of a payload that matters most: firing, then most severe, then earliest."""

    labels: Mapping[str, str]
    summary: str
    starts_at: datetime | None
    firing: bool
    key: str
    """The same for each delivery of one firing, and different when it fires again."""
    others: int = 0

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "unnamed alert")

    @property
    def candidates(self) -> list[str]:
        """Label values that may name the service, the likeliest first."""
        return list(dict.fromkeys(filter(None, map(self.labels.get, SERVICE_LABELS))))

    @property
    def service(self) -> str | None:
        return next(iter(self.candidates), None)

    def describe(self) -> str:
        """One line. All but its frame is outside text."""
        parts = [
            f"Alert {self.name} is {'firing' if self.firing else 'resolved'}",
            f" for {self.service}" if self.service else "",
            f" (started {iso(self.starts_at)})" if self.starts_at else "",
            f", with {self.others} more in the group" if self.others else "",
            f": {self.summary}" if self.summary else "",
        ]
        return " ".join("".join(parts).split())


def parse_alert(text: str) -> Alert | None:
    """None if the text is not an alert."""
    try:
        payload = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    if isinstance(payload, dict):
        payload = payload.get("alerts", [payload])
    if not isinstance(payload, list) or not payload or not all(map(_is_alert, payload)):
        return None
    return min((_read(item, len(payload) - 1) for item in payload), key=_urgency)


def _is_alert(item: object) -> bool:
    """A JSON log line may have labels too."""
    if not isinstance(item, dict) or not isinstance(item.get("labels"), dict):
        return False
    return "startsAt" in item or "alertname" in item["labels"]


def _read(item: Json, others: int) -> Alert:
    labels = {name: str(value) for name, value in item["labels"].items() if value is not None}
    notes = item["annotations"] if isinstance(item.get("annotations"), dict) else {}
    summary = next(filter(None, map(notes.get, ("summary", "description", "message"))), "")
    starts_at = _time(item.get("startsAt"))
    identity = json.dumps([sorted(labels.items()), starts_at and iso(starts_at)])
    key = "alert-" + hashlib.sha256(identity.encode()).hexdigest()[:20]
    return Alert(labels, str(summary), starts_at, item.get("status") != "resolved", key, others)


def _time(value: object) -> datetime | None:
    try:
        moment = parse_time(str(value))
    except ValueError:
        return None
    return moment if moment.year > 1 else None  # Go's zero time stands for none


def _urgency(alert: Alert) -> tuple[bool, int, str, str]:
    severity = alert.labels.get("severity", "").lower()
    place = _SEVERITIES.index(severity) if severity in _SEVERITIES else len(_SEVERITIES)
    return not alert.firing, place, iso(alert.starts_at) if alert.starts_at else "~", alert.key
