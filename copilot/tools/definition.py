"""How a tool is defined: one typed async function, from which the model's view is derived."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict

from copilot.backends.sources import Kind, Sources
from copilot.clock import Clock, parse_time
from copilot.records import Chart, Json, NewTicket, User
from copilot.redaction import Redactor


class Input(BaseModel):
    """The base of a tool's arguments. A null stands for the field's default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


@dataclass(frozen=True)
class ServiceRule:
    """Marks an argument as a service. The executor resolves the name and checks permission."""

    star: bool = False


ServiceName = Annotated[str, ServiceRule()]
OptionalService = Annotated[str | None, ServiceRule()]
ServiceOrAll = Annotated[str, ServiceRule(star=True)]
Time = Annotated[datetime, BeforeValidator(lambda value: parse_time(str(value)))]


@dataclass(frozen=True)
class Context:
    """What a tool may ask for as its third parameter. The model has no say in any of it."""

    sources: Sources = field(default_factory=Sources)
    clock: Clock = field(default_factory=Clock)
    redactor: Redactor = field(default_factory=Redactor)
    """The executor redacts every result. A tool needs this only for text that it shortens."""
    ticket: NewTicket | None = None
    """For a write: the approved ticket, with its markers."""


@dataclass(frozen=True)
class Finding:
    """What a read returns. A plain dict will do when there is nothing to add to it."""

    data: Json
    headline: str = ""
    """The finding in one line, for people."""
    charts: Sequence[Chart] = ()
    partial: bool = False
    items: str | None = None
    """The list in `data` whose tail is dropped first to fit the budget."""
    more: str = "Ask a narrower question to see them."
    """How to get what was dropped."""
    resume: Callable[[int], Json] | None = None
    """Given how many items were kept, the fields to overwrite, so that paging skips nothing."""


Function = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input: type[BaseModel]
    function: Function
    needs: Kind | None
    writes: bool

    async def __call__(self, user: User, args: BaseModel, context: Context) -> Any:
        wanted = len(inspect.signature(self.function).parameters)
        return await self.function(*(user, args, context)[:wanted])


def tool(*, needs: Kind | None = None, writes: bool = False) -> Callable[[Function], Tool]:
    """Make a tool of `async def name(user, args)` or `async def name(user, args, context)`.

    The docstring is the description, and the type of `args` is the schema. A tool that `needs` a
    kind of source is offered only when there is one. One that `writes` runs only after a yes.
    """

    def define(function: Function) -> Tool:
        args = list(inspect.signature(function).parameters)[1]
        description = " ".join((function.__doc__ or "").split())
        model = get_type_hints(function)[args]
        return Tool(function.__name__, description, model, function, needs, writes)

    return define
