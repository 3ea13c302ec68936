"""Chat Completions, as local servers such as Ollama, llama.cpp and vLLM speak it."""

from typing import Literal

from copilot.providers.protocol import Assembler, Options
from copilot.providers.turns import (
    Call,
    CallReader,
    Ending,
    ModelTurn,
    Reply,
    Request,
    Turn,
    UserTurn,
    parse_arguments,
    replayable,
)
from copilot.records import Json, to_json

SDK: Literal["anthropic", "openai"] = "openai"
PATH = "/chat/completions"

_REASONING = ("reasoning", "reasoning_content")
# Servers invent their own words for a clean ending, so only the bad ones are listed.
_ENDINGS: dict[str, Ending] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "content_filter": "refused",
    "error": "broken",
    "abort": "broken",
}


def encode(request: Request, options: Options) -> Json:
    messages = [{"role": "system", "content": request.system}]
    body: Json = {
        "model": options.model,
        "max_tokens": options.max_output_tokens,  # Ollama ignores max_completion_tokens
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": messages + [message for turn in request.turns for message in _messages(turn)],
    }
    if request.tools:
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.schema, "strict": True}
            for t in request.tools
        ]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if not request.allow_calls:
            body["tool_choice"] = "none"
    if options.effort:
        body["reasoning_effort"] = options.effort
    return body


def _messages(turn: Turn) -> list[Json]:
    if isinstance(turn, UserTurn):
        return [{"role": "user", "content": turn.text}]
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": result.text}
        for call, result in turn.answered()
    ]
    own = turn.blocks or [_assistant(turn.text, [_wire_call(call, {}) for call in turn.calls])]
    return [*own, *results]


def _assistant(content: str, calls: list[Json]) -> Json:
    return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})


def _wire_call(call: Call, received: Json) -> Json:
    arguments = replayable(received.get("arguments"), call)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _without_thoughts(content: str) -> str:
    """Some servers leave reasoning in the text, and some templates supply the opening tag."""
    _, closing, rest = content.partition("</think>")
    if closing:
        return rest.lstrip()
    start = content.lstrip()[: len("<think>")]
    return "" if "<think>".startswith(start) else content


class _Stream:
    def __init__(self) -> None:
        self._message: Json = {"content": "", "tool_calls": []}
        self._open: dict[object, Json] = {}
        self._finish: str | None = None
        self._usage: Json = {}
        self._shown = 0

    def feed(self, event: Json) -> str:
        self._usage = event.get("usage") or self._usage
        for choice in (event.get("choices") or [])[:1]:
            self._finish = choice.get("finish_reason") or self._finish
            delta = choice.get("delta") or {}
            for key in ("content", "refusal", *_REASONING):
                if delta.get(key):
                    self._message[key] = self._message.get(key, "") + delta[key]
            for fragment in delta.get("tool_calls") or []:
                self._add(fragment)
        visible = _without_thoughts(self._message["content"])
        added, self._shown = visible[self._shown :], len(visible)
        return added

    def _add(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call = self._open.get(fragment.get("index"))
        if call is None or _starts_another(call, fragment.get("id"), function):
            call = self._open[fragment.get("index")] = {"id": None, "function": {"arguments": ""}}
            self._message["tool_calls"].append(call)
        call["id"] = call["id"] or fragment.get("id")
        held = call["function"]
        held["name"] = held.get("name") or function.get("name")
        if piece := function.get("arguments"):
            held["arguments"] += piece if isinstance(piece, str) else to_json(piece)

    def whole(self, *, closed: bool) -> Json | None:
        # Usage follows the finish reason, and some servers send only one of the two end marks.
        if not closed and not self._finish:
            return None
        choice = {"message": self._message, "finish_reason": self._finish}
        return {"choices": [choice], "usage": self._usage}


def _starts_another(call: Json, call_id: str | None, function: Json) -> bool:
    """Some servers give every call index 0, and some repeat the id and name in each fragment."""
    if call_id and call["id"] and call_id != call["id"]:
        return True
    held = call["function"]["arguments"]
    named_anew = function.get("name") and (function.get("arguments") or not call_id)
    return bool(named_anew and held and parse_arguments(held) is not None)


def assembler() -> Assembler:
    return _Stream()


def decode(body: Json, reader: CallReader) -> Reply:
    choice = body["choices"][0]
    message = choice["message"]
    calls, wire_calls = [], []
    for received in message.get("tool_calls") or []:
        function = received["function"]
        call = reader.read(received.get("id"), function.get("name"), function.get("arguments"))
        calls.append(call)
        wire_calls.append(_wire_call(call, function))
    content = message.get("content") or ""
    reasoning = {key: message[key] for key in _REASONING if message.get(key)}
    turn = ModelTurn(
        _without_thoughts(content), calls, [_assistant(content, wire_calls) | reasoning]
    )
    reason = str(message.get("refusal") or choice.get("finish_reason"))
    ending = "refused" if message.get("refusal") else _ENDINGS.get(reason, "clean")
    return Reply(turn, ending, reason, _tokens(body.get("usage") or {}))


def _tokens(usage: Json) -> dict[str, int]:
    details = usage.get("prompt_tokens_details") or {}
    return {
        "input_tokens": int(usage.get("prompt_tokens") or 0),
        "output_tokens": int(usage.get("completion_tokens") or 0),
        "cache_read_tokens": int(details.get("cached_tokens") or 0),
    }
