"""Finds e-mail addresses and card numbers, and tells them from hosts and ids that look alike."""

import re
from collections.abc import Iterator

from copilot.redaction.shapes import Span

_ADDRESS = (
    r"(?:(?<![\w.+\\-])|(?<=\\[nrt])|(?<=\\)(?![nrt]))[\w.+-]{1,64}+(?:'[\w.+-]{1,64}+)?(?:@|%40)"
    r"(?P<domain>(?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24}+)(?![^\W_]|[_.-]\w|::|:[/~])"
)
# Units, files, versions, cluster hosts, service accounts and SSH algorithms have an @ too.
_NOT_A_DOMAIN = (
    r".*\.(?:service|socket|timer|slice|png|jpe?g|svg|js|svc|cluster\.local|internal)"
    r"|.*\.gserviceaccount\.com|v?\d+\.\d.*|openssh\.com|libssh\.org"
)
_LOGIN = r"(?:://|\b(?:ssh|ssh-copy-id|autossh|sftp|mosh|kinit)(?: --?\w\S*(?: [^\s-]\S*)?){0,6} )$"
_COPY = r"\b(?:scp|rsync|git clone) [^\n|;]*$"
_DIGITS = (
    r"[2-6](?:(?<![\w.-].)|(?<=\\[nrt].))\d{3}"
    r"(?:\d{9,12}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?!\w|[.-]\w)"
)
_ISSUED = (
    r"4\d{12}(?:\d{3})?|3[47]\d{13}|3[068]\d{12}"
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|35\d\d|6011|6[245]\d\d)\d{12}"
)
_ID_BEFORE = (
    r"(?i)(?:trace|span|parent|request|offset|lsn|seq|bytes(?:_[a-z]+)?|inode)"
    r"[ _.-]?(?:id)?\W{1,4}$"
)


def email_addresses(text: str) -> Iterator[Span]:
    if "@" not in text and "%40" not in text:
        return
    for match in re.finditer(_ADDRESS, text):
        before = text[max(0, match.start() - 100) : match.start()]
        if not _is_login(match, before) and not re.fullmatch(_NOT_A_DOMAIN, match["domain"]):
            yield match.span()


def _is_login(match: re.Match[str], before: str) -> bool:
    """A user at a host in a command, or a Kerberos service such as kafka/host@REALM.COM."""
    if match.string.startswith(":", match.end()) and re.search(_COPY, before):
        return True
    if match["domain"].isupper() and re.search(r"(?<![\w/.])\w+/$", before):
        return True
    return match[0].startswith("git@") or bool(re.search(_LOGIN, before))


def card_numbers(text: str) -> Iterator[Span]:
    """One number in ten passes Luhn's check, so it must have an issuer's prefix and length too."""
    for match in re.finditer(_DIGITS, text):
        digits = match[0].replace(" ", "").replace("-", "")
        if re.fullmatch(_ISSUED, digits) and _passes_luhn(digits):
            before = text[max(0, match.start() - 20) : match.start()]
            if not re.search(_ID_BEFORE, before):
                yield match.span()


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in doubled) % 10 == 0
