"""Every expected failure. A message is one line that names the cause and, if known, the fix."""


class CopilotError(Exception):
    """A failure that is shown as its message, never as a traceback."""

    exit_code = 1


class UsageError(CopilotError):
    """The command line, the config or an input file is wrong."""

    exit_code = 2


class ToolError(CopilotError):
    """A call that cannot be answered as asked. The message goes back to the model."""


class UnknownServiceError(ToolError):
    """The service does not exist, or this user may not see it."""


class BackendError(CopilotError):
    """A source refused or gave an unusable reply. Trying again will not help."""


class TransientBackendError(BackendError):
    """A source is down, slow or throttling. A read may be tried again."""


class NotSentError(BackendError):
    """A write certainly made nothing. Any other failure of a write leaves its outcome unknown."""


class StoreError(CopilotError):
    """The local store is full, locked, damaged or from a newer version."""


class ProviderError(CopilotError):
    """The model's server refused the request. Trying again will not help."""


class ProviderUnavailableError(ProviderError):
    """The model's server is unreachable, overloaded or throttling."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
