"""The one client set-up behind every source that speaks HTTP, and what its failures mean."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from copilot.backends.settings import Site, basic_credentials
from copilot.errors import BackendError, NotSentError, TransientBackendError
from copilot.records import Progress
from copilot.settings import Table

if TYPE_CHECKING:
    import httpx

# The executor's limits are shorter. These stop a command that has none from hanging.
CONNECT_SECONDS, REPLY_SECONDS = 10, 120
# A proxy may answer with these after passing a write on, and a form's redirect follows success.
_UNCERTAIN_REFUSALS = (302, 303, 408, 499)
_ADVICE = {
    401: "check token_env, or username and password_env",
    403: "check what these credentials may do",
    404: "check the url and the names in the config",
}


class Connection(Table):
    """How to reach a server. Secrets are named by environment variable."""

    url: str
    token_env: str | None = None
    username: str | None = None
    password_env: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    headers_env: dict[str, str] = Field(default_factory=dict)
    proxy: str | None = None
    ca_bundle: str | None = None

    @field_validator("url", "proxy")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address that starts with http:// or https://")
        if parts.username or parts.query or parts.fragment:
            raise ValueError("must hold no credentials or query; name secrets by variable")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if self.password_env and not self.username:
            raise ValueError("password_env needs a username")
        return self


class RefusedError(BackendError):
    """A reply with a status that trying again will not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NeverLeftError(TransientBackendError):
    """The server is unreachable or throttling, so it did nothing."""


@dataclass(frozen=True)
class Reply:
    body: Any
    headers: Mapping[str, str]


class HttpSource:
    """The base of a source behind HTTP. It follows no redirect and repeats no request."""

    def __init__(
        self,
        product: str,
        settings: Connection,
        site: Site,
        *,
        headers: Mapping[str, str] | None = None,
        token_variables: Sequence[str] = (),
    ) -> None:
        """One of `token_variables` must be set, unless the config names its own credentials."""
        self.label = f"{product} at {settings.url}"
        self._product, self._connection, self._site = product, settings, site
        self._headers, self._token_variables = headers or {}, token_variables
        self._client: httpx.AsyncClient | None = None
        self._throttled_until = 0.0

    def load(self, progress: Progress) -> None:
        import httpx  # noqa: F401  Slow enough to belong before a call's clock starts.

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    async def request(self, method: str, path: str, **options: Any) -> Reply:
        """A read: TransientBackendError if it may be tried again, else BackendError."""
        return self._reply(await self._send(method, path, options))

    async def write(self, path: str, body: object) -> Reply:
        """One POST. NotSentError only when the server certainly made nothing."""
        with nothing_sent():
            self._open()
        try:
            return self._reply(await self._send("POST", path, {"json": body}))
        except _NeverLeftError as error:
            raise NotSentError(str(error)) from None
        except RefusedError as error:
            if error.status >= 500 or error.status in _UNCERTAIN_REFUSALS:
                raise
            raise NotSentError(str(error)) from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around code that takes a reply apart, so that a strange shape is never read as empty."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            raise self._foreign_reply() from None

    def _foreign_reply(self) -> BackendError:
        return BackendError(f"{self.label} did not answer as {self._product} does; check the url")

    async def _send(self, method: str, path: str, options: Mapping[str, Any]) -> "httpx.Response":
        import httpx

        if (wait := self._throttled_until - time.time()) > 0:
            raise _NeverLeftError(f"{self.label} is throttling; try again in {wait + 1:.0f} s")
        try:
            return await self._open().request(method, self._connection.url + path, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                message = f"{self.label} has a certificate that we do not trust; set ca_bundle"
                raise RefusedError(message, 495) from None
            problem = f"cannot connect to {self.label}: {_cause(error)}"
            raise _NeverLeftError(f"{problem}; check the url, and that it is running") from None
        except httpx.InvalidURL as error:
            raise RefusedError(f"{self.label}: {error}", 400) from None
        except httpx.HTTPError as error:
            raise TransientBackendError(
                f"no whole reply from {self.label}: {_cause(error)}"
            ) from None

    def _reply(self, response: "httpx.Response") -> Reply:
        status = response.status_code
        if response.is_success:
            with self.reading():
                return Reply(response.json(), response.headers)
        problem = f"{self.label} answered {status}: {_complaint(response)}"
        if (wait := _throttle_seconds(response)) is not None:
            self._throttled_until = time.time() + wait
            raise _NeverLeftError(f"{problem}; it is throttling, so try again in {wait:.0f} s")
        if status >= 500 or status == 408:
            raise TransientBackendError(problem)
        advice = "set url to the final address" if status < 400 else _ADVICE.get(status)
        raise RefusedError(f"{problem}; {advice}" if advice else problem, status)

    def _open(self) -> "httpx.AsyncClient":
        import ssl

        import httpx

        if self._client is None:
            settings = self._connection
            headers = httpx.Headers({"User-Agent": "incident-copilot"})
            try:
                for more in (self._headers, self._credentials(), settings.headers):
                    headers.update(httpx.Headers(more, encoding="ascii"))
                bundle = settings.ca_bundle and self._site.path(settings.ca_bundle)
                self._client = httpx.AsyncClient(
                    headers=headers,
                    proxy=settings.proxy,
                    verify=ssl.create_default_context(cafile=bundle) if bundle else True,
                    timeout=httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
                )
            except OSError as error:
                where = settings.ca_bundle or "SSL_CERT_FILE"
                raise BackendError(f"{self.label}: ca_bundle {where}: {error.strerror}") from None
            except (ValueError, ImportError, httpx.InvalidURL) as error:
                raise BackendError(f"{self.label}: unusable header or proxy: {error}") from None
        return self._client

    def _credentials(self) -> dict[str, str]:
        settings = self._connection
        headers = {name: self._secret([source]) for name, source in settings.headers_env.items()}
        named = settings.password_env or settings.token_env
        variables = [named] if named else () if headers else self._token_variables
        if settings.username:
            password = self._secret(variables) if variables else ""
            headers["Authorization"] = f"Basic {basic_credentials(settings.username, password)}"
        elif variables:
            headers["Authorization"] = f"Bearer {self._secret(variables)}"
        return headers

    def _secret(self, variables: Sequence[str]) -> str:
        for name in variables:
            if value := self._site.environ.get(name, "").strip():
                if not (value.isascii() and value.isprintable()) and not self._connection.username:
                    raise BackendError(f"{self.label}: {name} holds a character no header may")
                return value
        raise BackendError(
            f"{self.label} needs a secret in {' or '.join(variables)}, which is unset"
        )


@contextmanager
def nothing_sent() -> Iterator[None]:
    """Around whatever comes before a write's own request."""
    try:
        yield
    except BackendError as error:
        raise NotSentError(str(error)) from None


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__


def _throttle_seconds(response: "httpx.Response") -> float | None:
    """How long to leave the server alone. GitHub throttles with 403 as well as 429."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(h, "") for h in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return float(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time())
    if "rate limit" in response.text.lower():
        return 60.0
    return 0.0 if response.status_code == 429 else None


def _complaint(response: "httpx.Response") -> str:
    """The server's own words in one short line."""
    if response.is_redirect:
        return f"moved to {response.headers.get('location', '').partition('?')[0]}"
    try:
        text = "; ".join(dict.fromkeys(_messages(response.json())))
    except ValueError:
        text = "" if response.text.lstrip().startswith("<") else response.text
    # Whole words only: half of an echoed secret would get past redaction.
    words = " ".join(text.split())
    return (words if len(words) < 300 else words[:300].rpartition(" ")[0]) or response.reason_phrase


def _messages(body: object) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, list):
        for item in body:
            yield from _messages(item)
    elif isinstance(body, dict):
        keys = ("message", "errorMessages", "error", "root_cause", "reason", "errors")
        for key in (known := [key for key in keys if key in body]):
            yield from _messages(body[key])
        if not known:
            yield from (f"{key}: {value}" for key, value in body.items())
