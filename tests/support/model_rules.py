"""What the real services refuse, as their documentation and bug reports describe it."""

import hashlib
import json
import re

_REFUSED_KEYWORDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "default"),
    *("minLength", "maxLength", "maxItems", "uniqueItems", "oneOf", "allOf", "not", "$ref"),
}
_ITEM_KEYS = {
    "message": {"type", "id", "role", "content", "status", "phase"},
    "reasoning": {"type", "id", "summary", "content", "encrypted_content", "status"},
    "function_call": {"type", "id", "call_id", "name", "arguments", "status"},
    "function_call_output": {"type", "call_id", "output"},
}
STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


class _Refused(Exception):
    pass


def _require(condition, message):
    if not condition:
        raise _Refused(message)


class Rules:
    def __init__(self, context_bytes):
        self.context_bytes = context_bytes
        self.reasoned = {}
        """Each Responses item that followed reasoning, with the id of that reasoning."""
        self.signed = {}
        """Each Messages call that followed thinking, with that thinking's signature."""
        self.salt = ""
        """Changing it voids every signature given so far."""

    def sign(self, body, call_ids):
        signature = self._signature(body, body["messages"])
        self.signed |= dict.fromkeys(call_ids, signature)
        return signature

    def _signature(self, body, before):
        bound = [self.salt, body.get("system"), body.get("tools"), before]
        return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()

    def refusal(self, request, key):
        """A status, message and error type, or None."""
        body, hosted = request.body, request.provider != "local"
        if hosted and request.headers.get("authorization") != f"Bearer {key}":
            return 401, "Incorrect API key provided", "authentication_error"
        if body["model"].startswith("no-such"):
            if request.provider == "anthropic":
                return 404, f"model: {body['model']}", "not_found_error"
            return 400 if hosted else 404, "That model does not exist", "model_not_found"
        if self.context_bytes and len(request.raw) > self.context_bytes:
            return 400, "the request exceeds the available context size", "invalid_request_error"
        try:
            _require(
                not hosted or not body.keys() & {"temperature", "top_p"}, "sampling is refused"
            )
            for tool in (tool.get("function", tool) for tool in body.get("tools", ())):
                _require(re.fullmatch(r"[\w-]{1,64}", tool["name"]), "bad tool name")
                if tool.get("strict"):
                    _strict(tool.get("input_schema") or tool["parameters"])
            check = {"anthropic": self._messages, "openai": self._responses, "local": _chat}
            check[request.provider](body)
        except _Refused as refused:
            return 400, str(refused), "invalid_request_error"
        return None

    def _messages(self, body):
        messages, seen, waiting = body["messages"], set(), []
        _require(body.get("max_tokens"), "max_tokens is required")
        _require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "forced tool use")
        _require(messages[0]["role"] == messages[-1]["role"] == "user", "prefill is refused")
        for index, message in enumerate(messages):
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            _require(blocks, "messages must have content")
            results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            leading = [b.get("tool_use_id") for b in blocks[: len(waiting)]]
            _require(sorted(results) == sorted(waiting), "unpaired tool_use and tool_result")
            _require(leading == results, "tool_result blocks must come first")
            waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
            for block in blocks:
                _require(block["type"] != "text" or block["text"].strip(), "blank text block")
                _require(isinstance(block.get("input", {}), dict), "input must be an object")
            for call_id in waiting:
                _require(call_id not in seen, "tool_use ids must be unique")
                seen.add(call_id)
            if message["role"] == "assistant":
                valid = self._signature(body, messages[:index])
                given = [b["signature"] for b in blocks if b["type"] == "thinking"]
                _require(all(signature == valid for signature in given), STALE)
                dropped = not given and any(self.signed.get(c) == valid for c in waiting)
                _require(not dropped, "a thinking block was dropped")

    def _responses(self, body):
        items = body["input"]
        ids = [item.get("id") for item in items]
        for index, item in enumerate(items):
            kind = item.get("type", "message")
            _require(item.keys() <= _ITEM_KEYS[kind], "Unknown parameter")
            _require(None not in item.values(), "null is refused")
            if kind == "reasoning":
                sealed = item.get("encrypted_content") == f"sealed{self.salt}-{item['id'][3:]}"
                _require(sealed, "The encrypted content could not be verified.")
                following = self.reasoned.get(ids[index + 1]) if ids[index + 1 :] else None
                _require(following == item["id"], "reasoning without its following item")
            needed = self.reasoned.get(item.get("id"))
            _require(not needed or needed in ids[:index], "an item without its reasoning")
        made = [item["call_id"] for item in items if item.get("type") == "function_call"]
        answered = [i["call_id"] for i in items if i.get("type") == "function_call_output"]
        _require(sorted(made) == sorted(answered), "No tool output found for function call")
        _require(len(set(made)) == len(made), "duplicate call_id")


def _chat(body):
    waiting, seen = [], set()
    for index, message in enumerate(body["messages"]):
        _require(message["role"] != "system" or index == 0, "only one leading system message")
        if message["role"] == "tool":
            _require(message["tool_call_id"] in waiting, "a tool message without its call")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, "tool_calls must be followed by tool messages")
        for made in message.get("tool_calls") or ():
            _require(made["id"] and made["id"] not in seen, "call ids must be unique")
            seen.add(made["id"])
            waiting.append(made["id"])
            try:
                json.loads(made["function"]["arguments"])
            except (ValueError, TypeError):
                raise _Refused("Failed to parse tool call arguments as JSON") from None
    _require(not waiting, "tool_calls must be followed by tool messages")


def _strict(schema):
    _require(not schema.keys() & _REFUSED_KEYWORDS, f"unsupported keyword in {sorted(schema)}")
    _require("anyOf" not in schema or "type" not in schema, "anyOf beside type")
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        _require(schema.get("additionalProperties") is False, "objects must be closed")
        _require(set(schema.get("required", ())) == set(properties), "all fields must be required")
    for inner in (*properties.values(), *schema.get("anyOf", ()), schema.get("items")):
        if inner:
            _strict(inner)
