"""What we say to the model, kept as text files beside this one."""

from pathlib import Path


def prompt(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8").strip()
