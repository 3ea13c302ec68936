"""Writes a scripted reply in each wire format, and reads a request's turns back."""

import itertools
import json

AFTER_TEXT = object()
"""Marks the place in a stream where it can be held."""

_numbers = itertools.count(1)
_OVERLOAD = {"type": "overloaded_error", "message": "Overloaded"}


def render(request, reply, rules):
    """The whole body, and the same as server-sent events."""
    ids = itertools.chain(reply.ids, (f"call_{number}" for number in _numbers))
    calls = [
        (next(ids), name, args if isinstance(args, str) else json.dumps(args))
        for name, args in reply.calls
    ]
    tokens = len(request.raw) // 4, 20
    write = {"anthropic": _messages, "openai": _responses, "local": _chat}[request.provider]
    whole, events, ending = write(request, reply, calls, tokens, rules)
    if reply.ending == "overloaded":
        ending = [{"type": "error", "error": _OVERLOAD}]
    events += [] if reply.ending == "dropped" else ending
    return whole, [event if event is AFTER_TEXT else _sse(event) for event in events]


def _sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _messages(request, reply, calls, tokens, rules):
    stop = {"cut_off": "max_tokens", "refused": "refusal"}.get(reply.ending)
    stop = stop or ("tool_use" if calls else "end_turn")
    usage = {"input_tokens": tokens[0] - 7, "cache_read_input_tokens": 7, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
    message |= {"model": request.body["model"], "stop_reason": None, "usage": usage}
    events, content = [{"type": "message_start", "message": message}, {"type": "ping"}], []

    def block(start, final, deltas):
        at = {"index": len(content)}
        content.append(start | final)
        events.append({"type": "content_block_start", **at, "content_block": start})
        events.extend({"type": "content_block_delta", **at, "delta": delta} for delta in deltas)
        events.extend([AFTER_TEXT] if start["type"] == "text" else [])
        events.append({"type": "content_block_stop", **at})

    if reply.thinking:
        signature = rules.sign(request.body, [call_id for call_id, _, _ in calls])
        final = {"thinking": reply.thinking, "signature": signature}
        deltas = [{"type": f"{key}_delta", key: value} for key, value in final.items()]
        block({"type": "thinking", "thinking": "", "signature": ""}, final, deltas)
    if reply.chunks:
        deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.chunks]
        block({"type": "text", "text": ""}, {"text": "".join(reply.chunks)}, deltas)
    for call_id, name, args in calls:
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in _halves(args)]
        final = {} if request.body.get("stream") else {"input": json.loads(args)}
        block({"type": "tool_use", "id": call_id, "name": name, "input": {}}, final, deltas)
    spent = {"output_tokens": tokens[1]}
    ending = [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": spent}]
    whole = message | {"content": content, "stop_reason": stop, "usage": usage | spent}
    return whole, events, [*ending, {"type": "message_stop"}]


def _responses(request, reply, calls, tokens, rules):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "output": []}
    response |= {"model": request.body["model"], "status": "in_progress"}
    events, output = [{"type": "response.created", "response": response}], []

    def item(whole, start, deltas=()):
        at = {"output_index": len(output)}
        output.append(whole)
        events.append({"type": "response.output_item.added", **at, "item": whole | start})
        events.extend(delta | at | {"item_id": whole["id"]} for delta in deltas)
        events.extend([AFTER_TEXT] if whole["type"] == "message" else [])
        events.append({"type": "response.output_item.done", **at, "item": whole})

    turn = next(_numbers)
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        reasoning = {"type": "reasoning", "id": f"rs_{turn}", "summary": summary}
        item(
            reasoning | {"encrypted_content": f"sealed{rules.salt}-{turn}"},
            {"encrypted_content": "sea"},
        )
    if reply.chunks:
        text = "".join(reply.chunks)
        part = {"type": "output_text", "text": text, "annotations": []}
        part = {"type": "refusal", "refusal": text} if reply.ending == "refused" else part
        message = {"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": [part]}
        message |= {"status": "completed", "phase": "commentary" if calls else "final_answer"}
        added = {"type": "response.content_part.added", "part": part | {"text": ""}}
        deltas = [{"type": "response.output_text.delta", "delta": chunk} for chunk in reply.chunks]
        item(message, {"content": []}, [d | {"content_index": 0} for d in (added, *deltas)])
    for number, (call_id, name, args) in enumerate(calls):
        made = {"type": "function_call", "id": f"fc_{turn}_{number}", "call_id": call_id}
        kind = "response.function_call_arguments.delta"
        deltas = [{"type": kind, "delta": part} for part in _halves(args)]
        item(made | {"name": name, "arguments": args}, {"arguments": ""}, deltas)
    if reply.thinking:
        rules.reasoned |= {made["id"]: f"rs_{turn}" for made in output[1:]}
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
    usage |= {"input_tokens_details": {"cached_tokens": 7}}
    whole = response | {"status": "completed", "output": output, "usage": usage}
    if reply.ending == "cut_off":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return whole, events, [{"type": f"response.{whole['status']}", "response": whole}]


def _chat(request, reply, calls, tokens, rules):
    head = {"id": "chat-1", "created": 1, "model": request.body["model"]}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    events = [chunk({"role": "assistant", "content": "", "reasoning_content": reply.thinking})]
    events += [*(chunk({"content": text}) for text in reply.chunks), AFTER_TEXT]
    made = []
    for index, (call_id, name, args) in enumerate(calls):
        start = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        made.append(start | {"function": {"name": name, "arguments": args}})
        parts = [start, *({"function": {"arguments": part}} for part in _halves(args))]
        events += [chunk({"tool_calls": [{"index": index, **part}]}) for part in parts]
    finish = {"cut_off": "length", "refused": "content_filter"}.get(reply.ending)
    finish = finish or ("tool_calls" if calls else "stop")
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    usage |= {"total_tokens": sum(tokens), "prompt_tokens_details": {"cached_tokens": 7}}
    message = {"role": "assistant", "content": "".join(reply.chunks), "tool_calls": made or None}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, events, [chunk({}, finish), chunk({}) | {"choices": [], "usage": usage}, "[DONE]"]


def turns(provider, body):
    found = []
    for item in body["input" if provider == "openai" else "messages"]:
        role, content = item.get("role"), item.get("content") or []
        if item.get("type") == "function_call_output" or role == "tool":
            found.append(("result", item.get("output") or content))
        elif role in ("user", "assistant"):
            for part in [{"text": content}] if isinstance(content, str) else content:
                if part.get("type") == "tool_result":
                    found.append(("result", part["content"]))
                elif "text" in part:
                    found.append((role, part["text"]))
    return found
