"""A provider: one wire format, spoken to one server."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
from pydantic_core import from_json

from copilot.errors import ProviderError, ProviderUnavailableError
from copilot.providers.client import Client, Endpoint
from copilot.providers.faults import classify
from copilot.providers.protocol import Observer, Options, WireFormat
from copilot.providers.retry import Patience
from copilot.providers.settings import ModelSettings
from copilot.providers.turns import CallReader, ModelTurn, Reply, Request
from copilot.records import Json

if TYPE_CHECKING:
    import httpx2

_SELF_HOSTED = ("llamacpp", "vllm", "library")
"""The `owned_by` that llama.cpp, vLLM and Ollama give their models."""
_EVENTS_PER_TOKEN, _CHARACTERS_PER_TOKEN = 4, 20
"""Far beyond any real reply: past these a server is ignoring the limit on output."""


class ServerProvider:
    def __init__(
        self, name: str, model: str, wire: WireFormat, endpoint: Endpoint, settings: ModelSettings
    ) -> None:
        self.name = name
        self.model = model
        self._local = name == "local"
        self.context_tokens = settings.context_tokens or (8000 if self._local else 200_000)
        self.max_output_tokens = settings.max_output_tokens or min(16_000, self.context_tokens // 5)
        self._slow_seconds = settings.slow_seconds or (300 if self._local else 120)
        self._wire = wire
        self._endpoint = endpoint
        self._settings = settings
        self._client = Client(wire.SDK, endpoint)

    def preload(self) -> None:
        self._client.load()

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, request: Request, observer: Observer) -> Reply:
        self.preload()
        options = Options(self.model, self.max_output_tokens, self._settings.effort)
        body = self._wire.encode(request, options)
        patience = Patience(self._settings, self._slow_seconds, observer, self._is_working)

        async def attempt() -> Reply:
            try:
                async with self._client.open(self._wire.PATH, body) as response:
                    whole = await self._read(response, observer, patience)
                return self._wire.decode(whole, CallReader(request.turns))
            except _EndlessReplyError:
                return Reply(ModelTurn("", ()), "cut_off", "the server ignored the limit")
            except (ValueError, LookupError, TypeError, AttributeError):
                raise self._foreign_reply() from None

        try:
            return await patience.retry(attempt)
        except ProviderError as error:
            raise self._located(error) from None

    async def _read(
        self, response: "httpx2.Response", observer: Observer, patience: Patience
    ) -> Json:
        import httpx2

        if "text/event-stream" not in response.headers.get("content-type", "").lower():
            return _parsed(await response.aread())  # some gateways do not stream
        assembler, closed, events, characters = self._wire.assembler(), False, 0, 0
        with anyio.CancelScope() as draining:
            async for event in httpx2.EventSource(response):
                patience.heard()
                closed = closed or event.data.startswith("[DONE]")
                if event.data and not closed and (delta := assembler.feed(_parsed(event.data))):
                    characters += len(delta)
                    observer.streamed(delta)
                events += 1
                used = max(events / _EVENTS_PER_TOKEN - 100, characters / _CHARACTERS_PER_TOKEN)
                if used > self.max_output_tokens:
                    raise _EndlessReplyError
                if draining.deadline == math.inf and assembler.whole(closed=closed):
                    # Reading on frees the connection for reuse, but some servers never close.
                    draining.deadline = anyio.current_time() + 1
        if whole := assembler.whole(closed=closed):
            return whole
        raise ProviderUnavailableError("the reply stopped before its end")

    async def probe(self) -> str:
        await anyio.to_thread.run_sync(self.preload)
        try:
            with anyio.fail_after(self._settings.patience_seconds):
                models = await self._models()
        except TimeoutError:
            raise self._located(ProviderUnavailableError("it did not answer")) from None
        except ProviderError as error:
            raise self._located(error) from None
        names = [str(model.get("id")) for model in models]
        # Aliases are listed with a date or tag, and llama.cpp serves its one model by any name.
        listed = any(name.startswith(self.model) for name in names)
        if not listed and not any(model.get("owned_by") == "llamacpp" for model in models):
            known = ", ".join(names[:5]) or "none"
            raise self._located(ProviderError(f"no such model (it lists {known}); check --model"))
        return f"{self.model} at {self._endpoint.host}"

    async def _models(self) -> list[Json]:
        path = "/v1/models?limit=1000" if self._wire.SDK == "anthropic" else "/models"
        try:
            async with self._client.open(path) as response:
                return [dict(model) for model in _parsed(await response.aread())["data"] or []]
        except (ValueError, LookupError, TypeError):
            raise self._foreign_reply() from None

    async def _is_working(self, begun: bool) -> bool:
        """Whether silence is likely to be work: reasoning, or a small machine reading the prompt.

        A hosted service begins its reply at once, so its silence before that is a fault.
        """
        with suppress(ProviderError):
            models = await self._models()
            return begun or self._local or any(m.get("owned_by") in _SELF_HOSTED for m in models)
        return False

    def _foreign_reply(self) -> ProviderError:
        return ProviderError("its reply is not from this kind of model API; check --base-url")

    def _located(self, error: ProviderError) -> ProviderError:
        error.args = (f"{self.name} ({self.model} at {self._endpoint.host}): {error}",)
        return error


class _EndlessReplyError(Exception):
    pass


def _parsed(data: str | bytes) -> Json:
    body: Json = from_json(data, allow_inf_nan=False)
    if body.get("error") or body.get("type") == "error":
        raise classify(body)
    return body
