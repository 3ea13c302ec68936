"""One connection to a model's server through its vendor's SDK, which is imported on first use.

The SDK supplies authentication, versioning and transport. Bodies go through its `post` method as
plain JSON, because building its typed parameters and events would add about 0.1 s to a question.
"""

import gc
import importlib
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio

from copilot.errors import ProviderError, ProviderUnavailableError, UsageError
from copilot.providers.faults import classify
from copilot.records import Json

if TYPE_CHECKING:
    import ssl

    import httpx2

_CLIENTS = {"anthropic": "AsyncAnthropic", "openai": "AsyncOpenAI"}
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    ca_bundle: Path | None = None
    withheld_headers: tuple[str, ...] = ()
    """Headers that the SDK would fill from the environment, and this server must not get."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Client:
    def __init__(self, sdk: str, endpoint: Endpoint) -> None:
        self._sdk_name = sdk
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._sdk: Any = None
        self._client: Any = None

    def load(self) -> None:
        with self._lock:
            if self._client is not None:
                return
            # The import makes some 100,000 objects that all live on; collecting finds nothing.
            collecting = gc.isenabled()
            gc.disable()
            try:
                self._sdk = importlib.import_module(self._sdk_name)
                self._client = self._build()
            finally:
                if collecting:
                    gc.enable()

    def _build(self) -> Any:
        import httpx2

        endpoint = self._endpoint
        address = urlsplit(endpoint.url)
        nearby = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
        try:
            transport = self._sdk.DefaultAsyncHttpxClient(
                verify=self._trust(), trust_env=not nearby, follow_redirects=False
            )
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise UsageError(
                f"cannot set up the model's connection: {error}; "
                "check model.ca_bundle, SSL_CERT_FILE and the proxy variables"
            ) from None
        return getattr(self._sdk, _CLIENTS[self._sdk_name])(
            api_key=endpoint.key,
            base_url=endpoint.url,
            http_client=transport,
            default_headers=self._headers(),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    def _headers(self) -> Json:
        withheld = dict.fromkeys(self._endpoint.withheld_headers, self._sdk.omit)
        return withheld and withheld | {"Authorization": f"Bearer {self._endpoint.key}"}

    def _trust(self) -> "ssl.SSLContext | bool":
        import ssl

        if self._endpoint.ca_bundle:
            return ssl.create_default_context(cafile=self._endpoint.ca_bundle.expanduser())
        if urlsplit(self._endpoint.url).scheme == "http":
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares loading every certificate
        return True

    @asynccontextmanager
    async def open(self, path: str, body: Json | None = None) -> "AsyncIterator[httpx2.Response]":
        """POST `body`, or GET without one. Any failure, also while reading, is a ProviderError."""
        import httpx2

        send = self._client.get if body is None else self._client.post
        try:
            sent = {} if body is None else {"body": body}
            response = await send(path, cast_to=httpx2.Response, stream=True, **sent)
            try:
                yield response
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except self._sdk.APIStatusError as error:
            raise classify(error.body, error.status_code, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.RequestError) as error:
            raise _connection_fault(error) from None

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()


def _connection_fault(error: BaseException) -> ProviderError:
    cause = error.__cause__ or error
    reason = str(cause) or type(cause).__name__
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        return ProviderError(f"{reason}; set model.ca_bundle to your CA's file")
    return ProviderUnavailableError(f"the connection failed ({reason})")
