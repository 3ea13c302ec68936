"""Decides whether a reply may be acted on. Both engines see only replies that passed."""

import re
from collections.abc import Sequence

from copilot.errors import ProviderError
from copilot.providers.turns import Reply
from copilot.records import ToolSpec


class UnusableReplyError(ProviderError):
    """The server worked, but what the model wrote can be neither run nor shown as an answer."""


def check(reply: Reply, tools: Sequence[ToolSpec], max_output_tokens: int) -> None:
    if fault := _fault(reply, tools, max_output_tokens):
        raise UnusableReplyError(fault)


def _fault(reply: Reply, tools: Sequence[ToolSpec], max_output_tokens: int) -> str | None:
    # llama.cpp reports a Responses reply that ran into the limit as completed.
    at_limit = reply.tokens.get("output_tokens") == max_output_tokens
    if reply.ending == "cut_off" or at_limit:
        reason = reply.reason if reply.ending == "cut_off" else "output limit"
        return (
            f"the model's reply was cut off ({reason}) and was not used; "
            f"raise model.max_output_tokens (now {max_output_tokens}) or try another model"
        )
    if reply.ending == "refused":
        return f"the model refused ({reply.reason}); reword the question, or use --provider offline"
    if reply.ending == "broken":
        return f"the model's reply ended abnormally ({reply.reason}) and was not used; ask again"
    if reply.turn.calls:
        return None
    if not reply.turn.text.strip():
        return "the model's reply was empty; ask again, or use --provider offline"
    if _is_call_as_text(reply.turn.text, tools):
        return (
            "the model wrote a tool call or result as text, which is no answer; "
            "use a model and server that support tool calls, or --provider offline"
        )
    return None


def _is_call_as_text(text: str, tools: Sequence[ToolSpec]) -> bool:
    names = "|".join(re.escape(tool.name) for tool in tools) or "(?!)"
    call = (
        r"</?(?:tool_call|tool_use|tool_response|tool_result|function_call|invoke)"
        r"|<function[= ]|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)"
        rf"""|\{{\s*["'](?:name|tool|tool_name|function|action)["']\s*:\s*["'](?:{names})["']"""
        r"""|\{\s*"(?:name"\s*:\s*"[\w.-]{1,64}"\s*,\s*"(?:arguments|parameters)|tool_calls)"\s*:"""
        r"""|\{\s*"type"\s*:\s*"(?:function|tool_use)"|\{\s*"arguments"\s*:\s*\{"""
        rf"""|\b(?:{names})(?:\(\s*(?:\w+\s*[=:]|["'{{])|["']?:?\s{{0,9}}\{{)"""
    )
    # An answer that cites evidence may well quote a log line, or name a call, in a sentence.
    cites = re.search(r"\[E\d", text)
    return re.search(rf"(?m)^[ \t\[]{{0,9}}(?:{call})" if cites else call, text) is not None
