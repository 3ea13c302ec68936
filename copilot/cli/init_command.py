"""`copilot init`."""

from typing import Annotated

from typer import Option

from copilot.cli.options import ConfigFile
from copilot.errors import CopilotError, UsageError


def init(
    config: ConfigFile = None,
    force: Annotated[bool, Option("--force", help="Replace a config that exists.")] = False,
    no_input: Annotated[
        bool, Option("--no-input", help="Ask nothing, and write the examples as comments.")
    ] = False,
) -> int:
    """Write a commented config by asking a few questions. Enter skips a source.

    \b
    Examples:
      copilot init
      copilot init --config staging.toml --no-input
    """
    from copilot.cli.interview import interview
    from copilot.cli.places import default_config
    from copilot.terminal.text import say, write

    path = (config or default_config()).expanduser().absolute()
    if path.exists() and not force:
        raise UsageError(f"{path} exists; edit it, or pass --force to replace it")
    text = interview(asking=not no_input)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CopilotError(f"cannot write {path}: {error.strerror}") from None
    write(str(path))
    say(f"Written. Check it with: copilot doctor{f' --config {path}' if config else ''}")
    return 0
