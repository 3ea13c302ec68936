"""What a person should know before approving a write."""

from collections.abc import Iterator, Mapping, Sequence

from copilot.analysis.injection import instruction_like

MOST_PLANTED = 3


def cautions(read: Mapping[str, object], unverified: Sequence[str]) -> list[str]:
    """`read` is the outside data that the model saw, oldest first, each under its name."""
    latest = {
        excerpt: name
        for name, data in read.items()
        if (excerpt := next(filter(None, map(instruction_like, strings_in(data))), None))
    }
    planted = [
        f'{name} holds text that reads like an instruction: "{excerpt}"'
        for excerpt, name in latest.items()
    ]
    return [*planted[-MOST_PLANTED:], *(f"Not found in the evidence: {c}" for c in unverified)]


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
