"""A scripted model on loopback that speaks all three wire formats, and refuses bad requests.

    script = [call("get_service_health", service="booking-api"), say("It is degraded [E1].")]
    with ModelServer(script) as server:
        run(["copilot", "why?", "--demo", *server.options("openai")], env=os.environ | server.env)
        assert server.requests[1].results[0]["evidence"] == "E1"

A script is a list of replies (the last one repeats), or a function of the Received request.
"""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from copilot.providers.settings import ModelSettings
from tests.support import model_rules, model_wire

PROVIDERS = ("anthropic", "openai", "local")
KEY = "scripted-key-0123456789"
MODEL = "scripted"
_PATHS = {"/v1/messages": "anthropic", "/v1/responses": "openai", "/v1/chat/completions": "local"}


@dataclass(frozen=True)
class Reply:
    chunks: Sequence[str] = ()
    calls: Sequence[tuple[str, dict | str]] = ()
    """A name with its arguments. Arguments given as text are sent as they are."""
    ids: Sequence[str] = ()
    thinking: str = "Let me see."
    ending: str = "clean"
    """Or cut_off, refused, dropped (the stream just closes), overloaded (an error event)."""
    hold: threading.Event | None = None
    """Stops after the text until this is set. With no text, before the first byte."""
    endless: bool = False
    status: int = 200
    body: str | None = None
    """Sent as it is, in place of all the above."""
    headers: dict[str, str] = field(default_factory=dict)

    def but(self, **changes) -> "Reply":
        return replace(self, **changes)


def say(*chunks: str, **options) -> Reply:
    return Reply(chunks, **options)


def call(name: str, /, **args) -> Reply:
    return Reply(calls=[(name, args)])


def calls(*pairs: tuple[str, dict | str], **options) -> Reply:
    return Reply(calls=pairs, **options)


def error(status: int, message: str = "Overloaded", kind: str = "error", **headers: str) -> Reply:
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return raw(json.dumps(body), "application/json").but(status=status, headers=named | _JSON)


def raw(body: str, content_type: str = "text/event-stream") -> Reply:
    return Reply(body=body, headers={"content-type": content_type})


def silence() -> Reply:
    return Reply(hold=threading.Event())


_JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Received:
    provider: str
    raw: bytes
    body: dict
    headers: dict[str, str]

    @property
    def text(self) -> str:
        return self.raw.decode()

    @property
    def turns(self) -> list[tuple[str, str]]:
        """Each text with its role: user, assistant or result."""
        return model_wire.turns(self.provider, self.body)

    @property
    def question(self) -> str:
        """The last thing said as the user."""
        return [text for role, text in self.turns if role == "user"][-1]

    @property
    def results(self) -> list[dict]:
        """Those since the question was asked."""
        found = []
        for role, text in self.turns:
            if role == "result":
                found.append(json.loads(text))
            elif role == "user" and not text.startswith("The budget for this question"):
                found = []
        return found

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def allows_calls(self) -> bool:
        return self.body.get("tool_choice") not in ("none", {"type": "none"})


class ModelServer:
    """`refused` lists what a real service would have refused. With `checks` off, nothing is."""

    def __init__(
        self,
        script: Sequence[Reply] | Callable[[Received], Reply],
        *,
        checks: bool = True,
        context_bytes: int | None = None,
        owned_by: str | None = "scripted",
    ) -> None:
        self.script = script
        self.owned_by = owned_by
        """Shown in the list of models. With None, there is no such list."""
        self.requests: list[Received] = []
        self.refused: list[str] = []
        self.holding = threading.Event()
        """Set once a reply is being held."""
        self.rules = model_rules.Rules(context_bytes)
        self._checks = checks
        self._served = 0
        self._holds: list[threading.Event] = []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.socket.listen(64)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
        self.env |= {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def __enter__(self) -> "ModelServer":
        threading.Thread(target=self._http.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        for hold in self._holds:
            hold.set()
        self._http.shutdown()
        self._http.server_close()

    def options(self, provider: str) -> list[str]:
        return ["--provider", provider, "--base-url", f"{self.url}/v1", "--model", MODEL]

    def settings(self, provider: str, **changes) -> ModelSettings:
        given = {"provider": provider, "base_url": self.url, "model": MODEL, "backoff_seconds": 0}
        return ModelSettings(**given | changes)

    def reply_to(self, request: Received) -> Reply:
        with self._lock:
            self.requests.append(request)
            if self._checks and (refusal := self.rules.refusal(request, KEY)):
                self.refused.append(refusal[1])
                return error(*refusal)
            self._served += 1
            served = self._served
        script = self.script
        return script(request) if callable(script) else script[min(served, len(script)) - 1]

    def wait(self, hold: threading.Event) -> None:
        self._holds.append(hold)
        self.holding.set()
        hold.wait(120)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_) -> None:
        pass

    def do_GET(self) -> None:
        owner = self.server.model.owned_by
        if owner and self.path.startswith("/v1/models"):
            self._send(200, _JSON, json.dumps({"data": [{"id": MODEL, "owned_by": owner}]}))
        else:
            self._send(404, _JSON, "{}")

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["content-length"]))
        if (provider := _PATHS.get(self.path.partition("?")[0])) is None:
            return self._send(404, _JSON, "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(provider, data, json.loads(data), headers)
        with suppress(ConnectionError):  # the client may hang up on purpose
            return self._answer(request, self.server.model.reply_to(request))

    def _answer(self, request: Received, reply: Reply) -> None:
        model = self.server.model
        if reply.hold and not reply.chunks:
            model.wait(reply.hold)
        if reply.body is not None:
            return self._send(reply.status, reply.headers, reply.body)
        whole, events = model_wire.render(request, reply, model.rules)
        if not request.body.get("stream"):
            return self._send(200, _JSON, json.dumps(whole))
        self._send(200, {"content-type": "text/event-stream"})
        previous = b""
        for event in events:
            if event is not model_wire.AFTER_TEXT:
                self.wfile.write(previous := event.encode())
                continue
            if reply.hold and reply.chunks:
                model.wait(reply.hold)
            while reply.endless:
                self.wfile.write(previous)
        return None

    def _send(self, status: int, headers: dict[str, str], body: str = "") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
