"""The providers, and the choice between them. Nothing here imports an SDK."""

import importlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast
from urllib.parse import urlsplit

from copilot.errors import UsageError
from copilot.providers.protocol import Provider, WireFormat
from copilot.providers.settings import ModelSettings


@dataclass(frozen=True)
class _Kind:
    wire_format: str
    model: str
    url_variable: str
    url: str | None = None
    key_variable: str | None = None


_KINDS = {
    "anthropic": _Kind(
        "messages_api",
        "claude-sonnet-5-6",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
    ),
    "openai": _Kind(
        "responses_api",
        "gpt-6.2-sol",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
    ),
    "local": _Kind("chat_api", "default", "OPENAI_BASE_URL"),
}
_VENDOR_KEYS = {name: kind.key_variable for name, kind in _KINDS.items() if kind.key_variable}


def open_provider(settings: ModelSettings, environ: Mapping[str, str]) -> Provider | None:
    """The chosen provider, else the first whose key is set. None stands for offline."""
    keyed = (name for name, variable in _VENDOR_KEYS.items() if environ.get(variable, "").strip())
    name: str | None = settings.provider
    name = name or next(keyed, None)
    if name is None and (settings.model or settings.base_url):
        raise UsageError("a model is named but no provider: add --provider, or set its API key")
    if name is None or name == "offline":
        return None
    from copilot.providers.client import Endpoint
    from copilot.providers.server import ServerProvider

    kind = _KINDS[name]
    wire = cast(WireFormat, importlib.import_module(f"copilot.providers.{kind.wire_format}"))
    endpoint = Endpoint(
        _address(name, settings.base_url or environ.get(kind.url_variable) or kind.url),
        _key(name, settings.api_key_env or kind.key_variable, environ),
        settings.ca_bundle,
        () if kind.key_variable else _account_headers(environ),
    )
    return ServerProvider(name, settings.model or kind.model, wire, endpoint, settings)


def secret_values(settings: ModelSettings, environ: Mapping[str, str]) -> list[str]:
    """Every model key in the environment, for the Redactor."""
    variables = filter(None, (*_VENDOR_KEYS.values(), settings.api_key_env))
    return [key for variable in variables if (key := environ.get(variable, "").strip())]


def _address(name: str, url: str | None) -> str:
    if not url:
        raise UsageError(f"provider {name} needs --base-url, such as http://localhost:11434/v1")
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url or not url.isprintable():
        raise UsageError("the model's base URL must look like http://localhost:11434/v1")
    # One SDK adds /v1 and the other expects it, which nobody should have to remember.
    if name == "anthropic":
        return url.removesuffix("/v1")
    return url if parts.path else f"{url}/v1"


def _key(name: str, variable: str | None, environ: Mapping[str, str]) -> str:
    if variable is None:
        return "none"  # left empty, the SDK would fall back to OPENAI_API_KEY
    key = environ.get(variable, "").strip()
    if not key:
        raise UsageError(f"provider {name} needs a key: set {variable}, or use --provider offline")
    if not re.fullmatch(r"[!-~]+", key):
        raise UsageError(f"{variable} holds a space or another character that no key has")
    if name == "local" and key in secret_values(ModelSettings(), environ):
        raise UsageError(
            f"model.api_key_env: {variable} is a vendor's key, which no local server is sent"
        )
    return key


def _account_headers(environ: Mapping[str, str]) -> tuple[str, ...]:
    custom = re.findall(r"(?m)^\s*([^:\n]+?)\s*:", environ.get("OPENAI_CUSTOM_HEADERS", ""))
    return ("OpenAI-Organization", "OpenAI-Project", *custom)
