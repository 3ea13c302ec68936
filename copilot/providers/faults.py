"""Turns a server's error into one of ours: to retry, to repair, or to report with its fix."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from copilot.errors import ProviderError, ProviderUnavailableError


class ContextFullError(ProviderError):
    """The request is longer than the model's context."""


class StaleReasoningError(ProviderError):
    """The server no longer accepts reasoning that it gave earlier."""


# Inside a stream the status is 200, so only the error's type tells an overload from a refusal.
_PASSING = r"overloaded|rate_limit|api_error|server_error|timeout|unavailable|^\D*(429|5\d\d)\b"
_OUT_OF_MONEY = r"insufficient_quota|credit.balance|billing_|(spend|usage)_limit"
_TOO_LONG = (
    r"context.(length|size|window)|(prompt|input) is too long|request_too_large"
    r"|maximum model length"
)
_STALE = r"different conversation|invalid `?signature|encrypted.content|type 'reasoning'|'rs_"
_NO_MODEL = r"model_not_found|model\b.*\b(not found|does not exist)|not_found_error model"


def classify(
    error: object, status: int | None = None, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """`error` is a reply's body or a stream's event. `status` is None inside a stream."""
    kind, message = _read(error)
    said = " ".join(message.split()) or "no reason given"
    line = f"{said} (HTTP {status})" if status else said

    def mentions(pattern: str) -> bool:
        return re.search(pattern, f"{kind} {said}", re.IGNORECASE) is not None

    if status == 402 or mentions(_OUT_OF_MONEY):
        return ProviderError(f"{line}; check the account's billing")
    if status in (401, 403):
        return ProviderError(f"{line}; check the API key")
    if status == 413 or (status != 429 and mentions(_TOO_LONG)):
        return ContextFullError(line)
    if status == 400 and mentions(_STALE):
        return StaleReasoningError(line)
    if status is None and not kind:
        return ProviderUnavailableError(line)
    if (status in (408, 409, 429) or status >= 500) if status else mentions(_PASSING):
        return ProviderUnavailableError(line, _retry_after(headers or {}))
    if mentions(_NO_MODEL):
        return ProviderError(f"{line}; check --model")
    if status in (404, 405) or (status and status < 400):
        return ProviderError(f"{line}; check --base-url")
    return ProviderError(line)


def _read(error: object) -> tuple[str, str]:
    if isinstance(error, dict):
        error = error.get("error") or error
    if not isinstance(error, dict):
        text = str(error or "").strip()
        return "", "it sent a web page" if text.startswith("<") else text
    kind = " ".join(str(error[key]) for key in ("type", "code", "details") if error.get(key))
    return kind.removeprefix("error").strip(), str(
        error.get("message") or error.get("detail") or ""
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        if value[:1].isdigit():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
