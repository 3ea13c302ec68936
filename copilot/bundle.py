"""Where the demo system and the eval cases are."""

from pathlib import Path


def bundled(name: str) -> Path:
    """A wheel holds them inside the package; a checkout, beside it."""
    package = Path(__file__).parent
    inside = package / "bundled" / name
    return inside if inside.exists() else package.parent / name
