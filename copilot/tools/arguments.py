"""Turns what a model sent into a tool's input, or into an error that says how to fix it."""

from collections.abc import Sequence
from typing import Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from copilot.clock import iso
from copilot.errors import ToolError, UnknownServiceError
from copilot.records import Json, Service, User
from copilot.redaction import Redactor
from copilot.tools.budget import plain_json
from copilot.tools.definition import Context, ServiceRule, Tool
from copilot.tools.schema import strict_schema

ENUM_LIMIT = 50


def schema_for(tool: Tool, user: User, context: Context) -> Json:
    catalogue = context.sources.catalogue
    names = sorted(service.name for service in catalogue.visible(user))
    listed = catalogue.complete and 0 < len(names) <= ENUM_LIMIT
    rules = _service_fields(tool) if listed else {}
    return strict_schema(tool.input, {f: names + ["*"] * rule.star for f, rule in rules.items()})


def parse(tool: Tool, args: Json, user: User, context: Context) -> BaseModel:
    fields = tool.input.model_fields
    given = {
        name: _spelled(value, fields[name].annotation) if name in fields else value
        for name, value in args.items()
        if value is not None or name not in fields or fields[name].is_required()
    }
    for name, rule in _service_fields(tool).items():
        if isinstance(value := given.get(name), str) and not (rule.star and value == "*"):
            given[name] = resolve_service(value, user, context)
    try:
        return tool.input.model_validate(given, extra="forbid")
    except ValidationError as error:
        raise ToolError(_explain(error, tool, context)) from None


def shown_args(args: object, redactor: Redactor) -> Json:
    """Whatever was sent, as an object that can be stored and shown."""
    try:
        shown: Json = redactor.data(plain_json(args if isinstance(args, dict) else {"args": args}))
    except RecursionError:
        return {"args": "nested too deeply to show"}
    return shown


def resolve_service(name: str, user: User, context: Context) -> str:
    """A forbidden service gets the very same answer as one that does not exist."""
    catalogue = context.sources.catalogue
    service = catalogue.find(name)
    if service and user.sees(service.name):
        return service.name
    if not service and not catalogue.complete and user.sees(name) and name.strip(" *"):
        return name
    raise UnknownServiceError(
        f"There is no service {name[:100]!r} that you can query. "
        + _suggest(name[:100], catalogue.visible(user))
    )


def _suggest(name: str, services: Sequence[Service]) -> str:
    from difflib import get_close_matches

    names = {service.name.casefold(): service.name for service in services}
    containing = [key for key in names if name.casefold() in key]
    nearest = dict.fromkeys([*containing, *get_close_matches(name.casefold(), names, 3, 0.5)])
    if nearest:
        return f"Nearest: {', '.join(names[key] for key in list(nearest)[:5])}."
    if 0 < len(names) <= 15:
        return f"Services: {', '.join(sorted(names.values()))}."
    return "`copilot services` lists them."


def _service_fields(tool: Tool) -> dict[str, ServiceRule]:
    return {
        name: rule
        for name, field in tool.input.model_fields.items()
        for rule in field.metadata
        if isinstance(rule, ServiceRule)
    }


def _spelled(value: object, annotation: object) -> object:
    """People and small models write a choice in any letter case."""
    if isinstance(value, str) and get_origin(annotation) is Literal:
        for choice in get_args(annotation):
            if str(choice).casefold() == value.strip().casefold():
                return choice
    return value


def _explain(error: ValidationError, tool: Tool, context: Context) -> str:
    fields = strict_schema(tool.input, {})["properties"]
    lines = []
    for problem in error.errors()[:5]:
        name = str(problem["loc"][0]) if problem["loc"] else ""
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            lines.append(f"{name[:50]} is not an argument; they are {', '.join(fields)}.")
        elif hint := fields.get(name, {}).get("description"):
            lines.append(f"{name}: {reason}. {hint.rstrip('.')}.")
        else:
            lines.append(f"{name}: {reason}." if name else f"{reason}.")
    return " ".join([*lines, f"The time now is {iso(context.clock.now())}."])
