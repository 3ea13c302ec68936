"""The controlling terminal, which is there even when stdin and stdout are redirected."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def controlling_terminal() -> Iterator[int | None]:
    """Its descriptor; None if there is no terminal or we are in its background."""
    try:
        descriptor = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
    except OSError:
        yield None
        return
    try:
        yield descriptor if in_foreground(descriptor) else None
    finally:
        os.close(descriptor)


def in_foreground(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False


def has_terminal() -> bool:
    with controlling_terminal() as descriptor:
        return descriptor is not None
