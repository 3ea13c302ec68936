"""An incident copilot for on-call engineers. docs/extending.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from copilot.agent.events import Answer as Answer
    from copilot.api import Copilot as Copilot
    from copilot.api import ask as ask
    from copilot.api import connect as connect
    from copilot.errors import CopilotError as CopilotError
    from copilot.errors import ToolError as ToolError
    from copilot.records import FiledTicket as FiledTicket
    from copilot.records import User as User
    from copilot.tools.approval import Review as Review
    from copilot.tools.approval import Verdict as Verdict
    from copilot.tools.builtin import TOOLS as TOOLS
    from copilot.tools.definition import Input as Input
    from copilot.tools.definition import tool as tool

# Imported on first use, because every command starts by importing this package.
_MODULES = {
    "agent.events": ("Answer",),
    "api": ("Copilot", "ask", "connect"),
    "errors": ("CopilotError", "ToolError"),
    "records": ("FiledTicket", "User"),
    "tools.approval": ("Review", "Verdict"),
    "tools.builtin": ("TOOLS",),
    "tools.definition": ("Input", "tool"),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"copilot.{module}"), name)
    raise AttributeError(f"module 'copilot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _MODULES.values() for name in names)
