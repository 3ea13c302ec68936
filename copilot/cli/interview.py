"""The questions of `copilot init`, and the config that their answers make."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from copilot.backends.registry import open_configured
from copilot.backends.settings import BackendSettings
from copilot.cli.places import FOLDERS
from copilot.errors import UsageError
from copilot.providers.settings import ModelSettings
from copilot.settings import checked
from copilot.terminal.text import say


@dataclass(frozen=True)
class Key:
    """A key of a table. One that is `needed` is asked for until it is given."""

    name: str
    meaning: str
    example: str
    needed: bool = False


@dataclass(frozen=True)
class Topic:
    table: str
    title: str
    kinds: Mapping[str, tuple[Key, ...]]
    chooser: str = "kind"


def _url(example: str) -> Key:
    return Key("url", "Its address", example, needed=True)


def _token(example: str) -> Key:
    return Key("token_env", "The environment variable that holds its token", example)


_REPO = Key("repo", "The repository for issues", "acme/incidents", needed=True)
_MODEL = Key("model", "The model's name", "my-model")
TOPICS = (
    Topic(
        "model",
        "The model. Without one: whichever API key is set, else built-in triage",
        {
            "anthropic": (),
            "openai": (),
            "local": (Key("base_url", "Its address", "http://localhost:11434/v1", True), _MODEL),
            "offline": (),
        },
        chooser="provider",
    ),
    Topic(
        "metrics",
        "Metrics, from which the services are discovered",
        {
            "prometheus": (
                _url("http://127.0.0.1:9090"),
                Key("preset", "otel, istio or micrometer; without it, detected", "otel"),
                _token("PROMETHEUS_TOKEN"),
            )
        },
    ),
    Topic(
        "logs",
        "Logs",
        {
            "opensearch": (
                _url("http://127.0.0.1:9200"),
                Key("index", "The indices to search", "logs-*"),
                Key("username", "The user to log in as", "copilot"),
                Key("password_env", "The variable that holds the password", "OPENSEARCH_PASSWORD"),
            ),
            "loki": (
                _url("http://127.0.0.1:3100"),
                Key("tenant", "The tenant", "team-a"),
                _token("LOKI_TOKEN"),
            ),
            "files": (Key("path", "A file, folder or glob", "/var/log/{service}/*.log", True),),
        },
    ),
    Topic(
        "deploys",
        "Deploys",
        {
            "kubernetes": (
                Key("context", "The kubectl context; without it, the current one", "production"),
                Key("namespace", "The namespace, or * for all", "shop"),
            ),
            "git": (
                Key("path", "A clone", "~/src/shop", needed=True),
                Key("branch", "A branch whose commits are deploys; without it, tags", "main"),
            ),
        },
    ),
    Topic(
        "runbooks",
        "Runbooks",
        {"markdown": (Key("path", "Their folder", "~/runbooks", needed=True),)},
    ),
    Topic(
        "tickets",
        "Tickets. Without a tracker they stay on this machine",
        {
            "github": (_REPO, _token("GITHUB_TOKEN")),
            "gitea": (_url("https://git.example.com"), _REPO, _token("GITEA_TOKEN")),
            "jira": (
                _url("https://example.atlassian.net"),
                Key("project", "The project's key", "OPS", needed=True),
                Key("email", "The account's email", "you@example.com", needed=True),
                _token("JIRA_API_TOKEN"),
            ),
            "local": (),
        },
    ),
)
_HEAD = """\
# The incident copilot's config. `copilot doctor` checks it.
# A secret is never written here: a key that ends in _env names the variable that holds it."""
_TAIL = """\
# What discovery cannot know of a service.
# [services.booking-api]
# aliases = ["booking"]
# team = "bookings"
# depends_on = ["payments"]
"""


def interview(*, asking: bool) -> str:
    """When the answers run out, the remaining tables are written as comments."""
    sections = []
    for topic in TOPICS:
        try:
            table = _fill(topic) if asking else {}
        except EOFError:
            asking, table = False, {}
        sections.append(_section(topic, table))
    return "\n\n".join([_HEAD, *sections, _TAIL])


def _fill(topic: Topic) -> dict[str, str]:
    while True:
        kind = _ask(f"{topic.title}\n  {', '.join(topic.kinds)}, or Enter to skip").lower()
        if kind in ("", "none", "no", "n", "skip"):
            return {}
        if kind not in topic.kinds:
            say("  That is not one of them.")
            continue
        answers = {key.name: _answer(key) for key in topic.kinds[kind]}
        table = {topic.chooser: kind} | {name: text for name, text in answers.items() if text}
        try:
            _validate(topic, table)
        except UsageError as error:
            say(str(error))
        else:
            return table


def _answer(key: Key) -> str:
    while True:
        text = _ask(f"  {key.meaning} ({'' if key.needed else 'optional; '}e.g. {key.example})")
        if key.name.endswith("_env") and not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", text):
            say("  Give the variable's name, in capitals, and not the secret itself.")
        elif key.name == "path" and text:
            # In the config, a relative path would start from the config's folder.
            return text if text.startswith("~") else str(Path(text).absolute())
        elif text or not key.needed:
            return text


def _ask(question: str) -> str:
    print(f"{question}: ", end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if not line.endswith("\n") or not sys.stdin.isatty():
        say("")
    if not line:
        raise EOFError
    return line.strip()


def _validate(topic: Topic, table: dict[str, str]) -> None:
    origin = "  That will not work"
    if topic.table == "model":
        checked(ModelSettings, table, origin, "model")
    else:
        settings = checked(BackendSettings, {topic.table: table}, origin)
        open_configured(settings, {}, origin=origin, base=Path(), cache=FOLDERS.user_cache_path)


def _section(topic: Topic, table: dict[str, str]) -> str:
    """What was not answered is shown by example, as a comment."""
    kind = table.get(topic.chooser) or next(iter(topic.kinds))
    keys = (Key(topic.chooser, f"Choices: {', '.join(topic.kinds)}", kind), *topic.kinds[kind])
    lines = [f"# {topic.title}.", f"{'' if table else '# '}[{topic.table}]"]
    for key in keys:
        value = json.dumps(table.get(key.name, key.example), ensure_ascii=False)
        lines.append(f"{'' if key.name in table else '# '}{key.name} = {value}  # {key.meaning}")
    return "\n".join(lines)
