"""`copilot doctor`."""

from copilot.cli.options import AsJson, DataOptions, ModelOptions, QuietOptions


def doctor(
    data: DataOptions, model: ModelOptions, quiet: QuietOptions, as_json: AsJson = False
) -> int:
    """Check each source and the model, and say what to fix. It files no ticket and uses no tokens.

    \b
    Examples:
      copilot doctor
      copilot doctor --config staging.toml --provider offline
    """
    from dataclasses import asdict

    from copilot.cli.checkup import examine
    from copilot.terminal.interrupts import run
    from copilot.terminal.text import one_line, write, write_json

    checks = run(examine, data, model)
    if as_json:
        write_json([asdict(check) for check in checks])
    else:
        write("\n".join(f"{c.status:<5} {c.name:<9} {one_line(c.detail)}" for c in checks))
    return int(any(check.status == "fail" for check in checks))
