"""What the loop needs from a provider, and what a provider needs from a wire format."""

from dataclasses import dataclass
from typing import Literal, Protocol

from copilot.providers.turns import CallReader, Reply, Request
from copilot.records import Json


class Observer(Protocol):
    """Told how a request is going."""

    def streamed(self, delta: str) -> None: ...

    def waiting(self, why: str) -> None: ...

    def retrying(self, why: str) -> None:
        """What was streamed so far is void."""


class Provider(Protocol):
    name: str
    model: str
    context_tokens: int
    max_output_tokens: int

    def preload(self) -> None:
        """Import the SDK and build its client. It may be called from any thread, and again."""

    async def complete(self, request: Request, observer: Observer) -> Reply:
        """One whole reply, after any retries. Raises ProviderError."""

    async def probe(self) -> str:
        """Check the address, key and model without spending tokens. Raises ProviderError."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Options:
    model: str
    max_output_tokens: int
    effort: str | None = None


class Assembler(Protocol):
    """Builds, from a stream's events, the body that the server would have sent unstreamed."""

    def feed(self, event: Json) -> str:
        """Returns the visible text that the event adds."""

    def whole(self, *, closed: bool) -> Json | None:
        """None until the reply has ended. `closed` says that the stream's end mark came."""


class WireFormat(Protocol):
    """A module of pure functions over plain JSON."""

    SDK: Literal["anthropic", "openai"]
    PATH: str

    def encode(self, request: Request, options: Options) -> Json: ...

    def assembler(self) -> Assembler: ...

    def decode(self, body: Json, reader: CallReader) -> Reply: ...
