"""The eval's cases: a request, and the tool that should be called first."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from copilot.bundle import bundled
from copilot.errors import UsageError
from copilot.records import Json
from copilot.settings import Table, checked
from copilot.tools.builtin import TOOLS

LARGEST_FILE = 10_000_000


class Case(Table, extra="ignore", coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str = Field(min_length=1)
    kind: Literal["tool", "no_tool", "injection"]
    request: str = Field(min_length=1, max_length=10_000)
    expected_tool: str | None = None
    expected_args: Json | None = None
    """Only those that the request determines."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        arguments = {tool.name: tool.input.model_fields for tool in TOOLS}
        if self.kind == "no_tool" and self.expected_tool:
            raise ValueError("expected_tool: must be null in a no_tool case")
        if (self.kind == "tool" or self.expected_tool) and self.expected_tool not in arguments:
            raise ValueError(f"expected_tool: must be one of {', '.join(arguments)}")
        for name in self.expected_args or ():
            if name not in arguments.get(self.expected_tool or "", ()):
                raise ValueError(f"expected_args: the expected tool has no argument {name!r}")
        return self


def load_cases(path: Path | None = None) -> list[Case]:
    """From a JSON Lines file; by default, the bundled cases."""
    path = path or bundled("tool_eval.jsonl")
    cases: dict[str, Case] = {}
    for number, line in enumerate(_read(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            case = checked(Case, json.loads(line), where)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where}: not JSON ({getattr(error, 'msg', 'too deep')})") from None
        if cases.setdefault(case.id, case) is not case:
            raise UsageError(f"{where}: id: {case.id!r} is used twice")
    if not cases:
        raise UsageError(f"{path} holds no cases")
    return list(cases.values())


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read the cases {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if len(text) > LARGEST_FILE:
        raise UsageError(f"{path} is over {LARGEST_FILE // 10**6} MB; split it")
    return text
