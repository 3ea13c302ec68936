"""Any failure as one line and an exit code."""

from typer import Abort, TyperException

from copilot.errors import CopilotError


def explain(error: Exception, command: str | None = None) -> tuple[str, int]:
    from copilot.redaction import Redactor

    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, CopilotError):
        message, code = str(error), error.exit_code
    elif isinstance(error, TyperException):
        message, code = f"{error.format_message()} (see `{command} --help`)", error.exit_code
    elif isinstance(error, Abort):
        message, code = "stopped", 130
    else:
        hint = "set INCIDENT_COPILOT_DEBUG=1 for a traceback"
        message, code = f"unexpected {type(error).__name__}: {error} ({hint})", 1
    return " ".join(Redactor().text(message).split()), code
