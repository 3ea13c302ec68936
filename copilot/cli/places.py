"""Where our own files live."""

from pathlib import Path

from platformdirs import PlatformDirs

from copilot.store.database import Store

FOLDERS = PlatformDirs("incident-copilot")


def default_config() -> Path:
    """Never in the working directory, where a cloned repository could redirect a key."""
    return FOLDERS.user_config_path / "config.toml"


def open_store() -> Store:
    return Store(FOLDERS.user_state_path / "store.db")
