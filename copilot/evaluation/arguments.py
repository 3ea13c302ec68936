"""Compares a call's arguments with the expected ones, as the tool would receive them."""

from contextlib import suppress
from datetime import datetime, timedelta

from copilot.clock import parse_time
from copilot.errors import ToolError
from copilot.providers.turns import Call
from copilot.records import Json, User
from copilot.tools.arguments import parse
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context

_CLOSE_ENOUGH = timedelta(minutes=1)


def mismatches(call: Call, expected: Json, user: User, context: Context) -> list[str]:
    """A null counts as the default, and a time as the moment that it names."""
    given = call.args or {}
    with suppress(ToolError):  # an invalid call is compared as it was written
        tool = next(tool for tool in TOOLS if tool.name == call.name)
        given = dict(parse(tool, given, user, context))
    return [
        f"{name} was {given.get(name)}, not {wanted}"
        for name, wanted in expected.items()
        if not _same(given.get(name), wanted)
    ]


def _same(given: object, wanted: object) -> bool:
    if isinstance(given, datetime):
        with suppress(ValueError):
            return abs(given - parse_time(str(wanted))) <= _CLOSE_ENOUGH
    if isinstance(given, str) and isinstance(wanted, str):
        return given.strip().casefold() == wanted.strip().casefold()
    return given == wanted
