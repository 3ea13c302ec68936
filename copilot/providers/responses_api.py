"""OpenAI's Responses API, used without server-side state."""

from typing import Literal

from copilot.providers.faults import classify
from copilot.providers.protocol import Assembler, Options
from copilot.providers.turns import (
    CallReader,
    Ending,
    ModelTurn,
    Reply,
    Request,
    Turn,
    UserTurn,
    replayable,
)
from copilot.records import Json, to_json

SDK: Literal["anthropic", "openai"] = "openai"
PATH = "/responses"


def encode(request: Request, options: Options) -> Json:
    # The prompt leads `input` because newer models never cache `instructions`.
    items = [{"role": "system", "content": request.system}]
    body: Json = {
        "model": options.model,
        "max_output_tokens": options.max_output_tokens,
        "stream": True,
        "store": False,  # the default keeps incident data on the vendor's side for 30 days
        "include": ["reasoning.encrypted_content"],
        "input": items + [item for turn in request.turns for item in _items(turn)],
    }
    if request.tools:
        body["tools"] = [
            {"type": "function", "name": t.name, "description": t.description}
            | {"parameters": t.schema, "strict": True}
            for t in request.tools
        ]
        if not request.allow_calls:
            body["tool_choice"] = "none"
    if options.effort:
        body["reasoning"] = {"effort": options.effort}
    return body


def _items(turn: Turn) -> list[Json]:
    if isinstance(turn, UserTurn):
        return [{"role": "user", "content": turn.text}]
    outputs = [
        {"type": "function_call_output", "call_id": call.id, "output": result.text}
        for call, result in turn.answered()
    ]
    return [*(turn.blocks or _plain(turn)), *outputs]


def _plain(turn: ModelTurn) -> list[Json]:
    """Without item ids, which are refused apart from the reasoning that led to them."""
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name}
        | {"arguments": to_json(c.args or {})}
        for c in turn.calls
    ]
    message = {"type": "message", "role": "assistant", "content": turn.text}
    return [message, *calls] if turn.text.strip() else calls


class _Stream:
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None

    def feed(self, event: Json) -> str:
        match event["type"]:
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                response = event["response"]
                self._response = {
                    "status": event["type"].removeprefix("response."),
                    **response,
                    "output": response.get("output") or self._items,
                }
        return ""

    def whole(self, *, closed: bool) -> Json | None:
        return self._response


def assembler() -> Assembler:
    return _Stream()


def decode(body: Json, reader: CallReader) -> Reply:
    if body["status"] == "failed":
        raise classify(body.get("error"))
    items, calls = [], []
    for item in body["output"]:
        if item["type"] == "function_call":
            call = reader.read(item.get("call_id"), item.get("name"), item.get("arguments"))
            arguments = replayable(item.get("arguments"), call)
            item = {**item, "call_id": call.id, "name": call.name, "arguments": arguments}
            calls.append(call)
        items.append(item)
    messages = [item for item in items if item["type"] == "message"]
    parts = [part for message in messages for part in message["content"]]
    final = [p for m in messages if m.get("phase") != "commentary" for p in m["content"]]
    text = "".join(part["text"] for part in final if part["type"] == "output_text")
    # With nothing stored, reasoning that came without its content cannot be sent back.
    lost = any(i["type"] == "reasoning" and not i.get("encrypted_content") for i in items)
    turn = ModelTurn(text, calls, None if lost else items)
    return Reply(turn, *_ending(body, parts), _tokens(body.get("usage") or {}))


def _ending(body: Json, parts: list[Json]) -> tuple[Ending, str]:
    if refusal := next((part for part in parts if part["type"] == "refusal"), None):
        return "refused", str(refusal.get("refusal"))
    reason = str((body.get("incomplete_details") or {}).get("reason") or body["status"])
    if reason == "content_filter":
        return "refused", reason
    endings: dict[str, Ending] = {"completed": "clean", "incomplete": "cut_off"}
    return endings.get(body["status"], "broken"), reason


def _tokens(usage: Json) -> dict[str, int]:
    details = usage.get("input_tokens_details") or {}
    return {
        "input_tokens": int(usage.get("input_tokens") or 0),
        "output_tokens": int(usage.get("output_tokens") or 0),
        "cache_read_tokens": int(details.get("cached_tokens") or 0),
        "cache_write_tokens": int(details.get("cache_write_tokens") or 0),
    }
