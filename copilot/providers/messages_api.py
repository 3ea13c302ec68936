"""Anthropic's Messages API."""

from typing import Literal

from copilot.providers.protocol import Assembler, Options
from copilot.providers.turns import (
    CallReader,
    Ending,
    ModelTurn,
    Reply,
    Request,
    Turn,
    UserTurn,
)
from copilot.records import Json

SDK: Literal["anthropic", "openai"] = "anthropic"
PATH = "/v1/messages"

_MOST_STRICT_TOOLS = 20
_ENDINGS: dict[str, Ending] = {
    "tool_use": "clean",
    "end_turn": "clean",
    "stop_sequence": "clean",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def encode(request: Request, options: Options) -> Json:
    cached = {"cache_control": {"type": "ephemeral"}}
    body: Json = {
        "model": options.model,
        "max_tokens": options.max_output_tokens,
        "stream": True,
        # One marker shares the tools and prompt between sessions; the other follows the history.
        "system": [{"type": "text", "text": request.system, **cached}],
        "messages": _messages(request),
        **cached,
    }
    if request.tools:
        strict = len(request.tools) <= _MOST_STRICT_TOOLS
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.schema}
            | {"strict": strict}
            for t in request.tools
        ]
        if not request.allow_calls:
            body["tool_choice"] = {"type": "none"}
    if options.effort:
        body["output_config"] = {"effort": options.effort}
    return body


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = []
    for turn in request.turns:
        for role, content in _contents(turn):
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += content
            elif content:
                messages.append({"role": role, "content": content})
    for message in messages:
        # The same to Anthropic, but some llama.cpp templates silently drop text given as a block.
        if [block["type"] for block in message["content"]] == ["text"]:
            message["content"] = message["content"][0]["text"]
    return messages


def _contents(turn: Turn) -> list[tuple[str, list[Json]]]:
    if isinstance(turn, UserTurn):
        return [("user", [{"type": "text", "text": turn.text}])]
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": result.text}
        | ({"is_error": True} if result.is_error else {})
        for call, result in turn.answered()
    ]
    blocks = [b for b in turn.blocks or _plain(turn) if b["type"] != "text" or b["text"].strip()]
    return [("assistant", blocks), ("user", results)]


def _plain(turn: ModelTurn) -> list[Json]:
    calls = [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.args or {}} for c in turn.calls
    ]
    return [{"type": "text", "text": turn.text}, *calls]


class _Stream:
    def __init__(self) -> None:
        self._message: Json = {"usage": {}}
        self._blocks: dict[int, Json] = {}
        self._ended = False

    def feed(self, event: Json) -> str:
        match event["type"]:
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                for key in delta.keys() & _DELTA_FIELDS:
                    block[key] = (block.get(key) or "") + delta[key]
                return str(delta.get("text", ""))
            case "message_delta":
                self._message |= event["delta"]
                self._count(event)
            case "message_stop":
                self._ended = True
        return ""

    def _count(self, holder: Json) -> None:
        self._message["usage"] |= {k: v for k, v in (holder.get("usage") or {}).items() if v}

    def whole(self, *, closed: bool) -> Json | None:
        if not self._ended:
            return None
        for block in self._blocks.values():
            if arguments := block.pop("partial_json", None):
                block["input"] = arguments
        return {**self._message, "content": list(self._blocks.values())}


def assembler() -> Assembler:
    return _Stream()


def decode(body: Json, reader: CallReader) -> Reply:
    blocks, calls = [], []
    for block in body["content"]:
        if block["type"] == "tool_use":
            call = reader.read(block.get("id"), block.get("name"), block.get("input"))
            block = {**block, "id": call.id, "name": call.name, "input": call.args or {}}
            calls.append(call)
        blocks.append(block)
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    reason = str(body.get("stop_reason"))
    ending = _ENDINGS.get(reason, "broken")
    if ending == "clean" and calls and reason != "tool_use":
        ending = "broken"
    details = body.get("stop_details") or {}
    reason = details.get("explanation") or details.get("category") or reason
    return Reply(ModelTurn(text, calls, blocks), ending, reason, _tokens(body.get("usage") or {}))


def _tokens(usage: Json) -> dict[str, int]:
    read = int(usage.get("cache_read_input_tokens") or 0)
    written = int(usage.get("cache_creation_input_tokens") or 0)
    return {
        "input_tokens": int(usage.get("input_tokens") or 0) + read + written,
        "output_tokens": int(usage.get("output_tokens") or 0),
        "cache_read_tokens": read,
        "cache_write_tokens": written,
    }
