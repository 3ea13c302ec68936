"""A tool's input model as a JSON schema that both vendors accept in strict mode.

Objects are closed and every field is required, so one with a default becomes nullable. Bounds are
refused as keywords: they go into the description, and Pydantic enforces them.
"""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from copilot.records import Json, to_json

_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "maxLength": "at most {} characters",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
}


def strict_schema(model: type[BaseModel], choices: Mapping[str, Sequence[str]]) -> Json:
    """`choices` turns text fields into enums."""
    schema = model.model_json_schema()
    for name, values in choices.items():
        field = schema["properties"][name]
        for option in field.get("anyOf", [field]):
            if option.get("type") == "string":
                option["enum"] = list(values)
    schema.pop("description", None)
    return _convert(schema, schema.get("$defs", {}))


def _convert(node: Json, definitions: Json, *, optional: bool = False) -> Json:
    if "$ref" in node:
        node = {**definitions[node["$ref"].rpartition("/")[2]], **node}
    sources = node.get("anyOf") or node.get("oneOf") or [node]
    options = [_option(option, definitions) for option in sources]
    if optional and {"type": "null"} not in options:
        options.append({"type": "null"})
    result = options[0] if len(options) == 1 else {"anyOf": options}
    limits = [limit for option in sources for limit in _limits(option)]
    if node.get("default") is not None:
        limits.append(f"null means {to_json(node['default'])}")
    description = " ".join(filter(None, [node.get("description"), _bracket(limits)]))
    return {**result, "description": description} if description else result


def _option(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    result = {key: node[key] for key in ("type", "enum") if key in node}
    if "const" in node:
        result["enum"] = [node["const"]]
    if node.get("format") in _FORMATS:
        result["format"] = node["format"]
    if node.get("type") == "array":
        result["items"] = _convert(node["items"], definitions)
    if node.get("type") == "object":
        result["properties"] = {
            name: _convert(field, definitions, optional=name not in node.get("required", ()))
            for name, field in node.get("properties", {}).items()
        }
        result.update(required=list(result["properties"]), additionalProperties=False)
    return result


def _limits(node: Json) -> list[str]:
    if "minimum" in node and "maximum" in node:
        return [f"{node['minimum']} to {node['maximum']}"]
    return [words.format(node[key]) for key, words in _BOUNDS.items() if key in node]


def _bracket(limits: list[str]) -> str:
    return f"({'; '.join(limits)})" if limits else ""
