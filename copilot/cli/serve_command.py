"""The tools for other programs: JSON Lines, and the Model Context Protocol."""

from copilot.cli.options import AsJson, DataOptions, LogService, WriteOptions
from copilot.errors import UsageError


def call(
    data: DataOptions, writes: WriteOptions, service: LogService = None, as_json: AsJson = True
) -> int:
    """Run tool calls given as JSON Lines on stdin.

    Each line {"name", "args"} gets one line {"name", "is_error", "evidence", "result"}.

    \b
    Examples:
      echo '{"name": "get_service_health", "args": {"service": "*"}}' | copilot call --demo
    """
    from copilot.cli.calling import serve_lines
    from copilot.terminal.interrupts import run

    return run(serve_lines, data, writes, service)


def mcp(data: DataOptions, writes: WriteOptions, service: LogService = None) -> int:
    """Serve the tools to other assistants, over MCP on stdio.

    A ticket is only ever saved as a draft, for `copilot tickets approve`.

    \b
    Examples:
      copilot mcp --demo
      copilot mcp --read-only --runbooks ~/runbooks
    """
    from importlib.util import find_spec

    if not find_spec("mcp"):
        raise UsageError('this needs the mcp extra; in the checkout, run: pip install ".[mcp]"')
    from copilot.cli.mcp_server import serve
    from copilot.terminal.interrupts import run

    return run(serve, data, writes, service)
