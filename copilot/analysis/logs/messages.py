"""A message's template and level, where an HTTP status may have a say in both."""

import re

from copilot.analysis.logs import levels
from copilot.analysis.logs.masking import MASK, METHOD, route_of, template_of

REQUEST = re.compile(rf"\b({METHOD}) +\"?((?:/|https?://)[^\s\"]*)")

# After the request, as in the common log format; or as Rails, HAProxy and Gin place it.
_STATUS = re.compile(
    rf"(?:HTTP/[\d.]+\"?|{METHOD} /\S*|^Completed| \d+(?:/[+-]?\d+){{4}}|^\||^\"-\")"
    r" (\d{3}|0)(?![\w.]| ms\b)"
)
_NAMED_STATUS = re.compile(
    r"(?:[Ss]tatus(?:[ _]?[Cc]ode)?|responded|method=\w+ .{0,200}?\bcode)\"?[=: ]+\"?(\d{1,3})\b"
)
_STATUS_NEARBY = re.compile(
    r"(?:^|[A-Z]/| [-=]+> | - (?=\d+ \d+B ))(\d{3})(?=$| (?![kKM]?[Bb]\b|bytes|[mµn]?s\b))"
)
_COLUMN = re.compile(r"(?<= )(?:-|-?[\d.]+)(?= |$)")
_STATUS_COLUMN = re.compile(r"(?<= )(?!443)([1-5]\d\d)(?= [\d-])")


def read_message(
    message: str, stated: int | None, detailed: bool = False
) -> tuple[str, int, list[str]]:
    """The template, the level, and the values that had a say in the level."""
    request = REQUEST.search(message)
    status = _STATUS.search(message)
    if request and not status and len(_COLUMN.findall(message)) > 5:
        status = _STATUS_COLUMN.search(message)  # IIS and load balancers
    if request and not status:
        status = _STATUS_NEARBY.search(message)  # Tornado, Squid, chi and hand-written lines
    if status and request and (stated is None or stated <= levels.INFO):
        level = with_status(stated, status[1])
        return request_template(request[1], request[2], status[1]), level, [status[1]]
    template = None
    clues: list[str] = []
    if stated is None:
        template = template_of(message, detailed=False)
        level, clues = levels.of_words(template, message)
    else:
        level = stated
    if status := status or _NAMED_STATUS.search(message):
        clues.append(status[1])
        level = max(level, with_status(levels.INFO if stated is None else stated, status[1]))
    if template is None or detailed or level >= levels.WARN:
        template = template_of(message, detailed=detailed or level >= levels.WARN)
    return template, level, clues


def with_status(stated: int | None, status: str) -> int:
    """A 5xx is an error even at INFO, where many servers log every request."""
    level = levels.of_status(status)
    if stated is None or (level == levels.ERROR and stated <= levels.INFO):
        return level
    return stated


def request_template(method: str, target: str, status: str) -> str:
    """Server errors are told apart by route. Other requests' paths are too many to be of use."""
    route = route_of(target) if levels.of_status(status) == levels.ERROR else MASK
    return " ".join(filter(None, (method, route, status)))
