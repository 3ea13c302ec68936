"""Which names hold a secret, and which values under such a name are one."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["password", "token", "header", "cookie", "maybe", "parameter"]
"""A `maybe` is a secret if its value looks random; a `parameter`, only in a URL's query too."""

CUES = "pass|pw|secret|token|key|auth|cred|cookie|sess|sig|code|cvv|cvc|jwt|bearer|otp|sid|_pat|pin"
"""Every name that `kind_of` knows holds one of these."""

_DECORATION = (
    r"(?:_(?:\d+|value|val|b64|base64|hex|hash|raw|plain|plaintext|str|string|data|json|pem|base"
    r"|old|new|confirm|confirmation|prod|production|staging|dev|live|test|header))+$"
)
_KINDS: dict[Kind | None, str] = {
    None: r"(?:page|next|continuation|continue|pagination|cursor|sync|resume|idempotency|fencing"
    r"|cancel|cancellation|unexpected|max|per|first|last|eos|partition|cache|primary|foreign|sort"
    r"|public|pub|object|s3|shard|hash|lock|dedup|incident|issue|project|group|message)"
    r"_?(?:token|key)|(?:existing|pull|has|use|require|requires|allow|with)_(?:secret|credentials?)"
    r"|(?:proxy|first|second|render)_pass|nopasswd",
    "password": r"[a-z\d]*(?:password|passwd|passphrase|passcode|pwd)|passwords|pw|cvv2?|cvc|otp"
    r"|(?:db|pg|ssh|smtp|admin|root|user|require|store|key|[a-z\d]+_)pass|(?:card|user)_pin"
    r"|(?:master|redis|smtp|proxy|basic)_?auth",
    "header": r"authorization",
    "cookie": r"cookies?",
    "token": r"[a-z\d]*(?:secret|token)|credentials?|creds|jwt|bearer|[a-z\d]+_pat|pass"
    r"|[a-z\d]*(?:api|secret|private|access|signing|encryption|master|account|shared|licen[sc]e"
    r"|client|app|application|auth|subscription|hmac|ssh|tls|session|admin|role)_?keys?"
    r"|jsessionid|phpsessid|sessionid|connect_sid|(?:amz|goog)_signature",
    "maybe": r"auth|secrets|tokens|session_id|[a-z\d]+_key",
    "parameter": r"key|sig|signature|code|session|sid",
}
_PLACEHOLDER = (
    r"\$[A-Z_][A-Z\d_]*|\$[a-z_]+|\$\d|\$[{(].*|\{\{.*|\{[a-z_]*\}|<[\w .-]+>?|%\w+%|%(?:\(\w+\))?s"
    r"|[\W_]*|(?i:x{3,}|\W?(?:redacted|filtered|hidden|masked)\W?|null|nil|none|undefined|true"
    r"|false|yes|no|required|missing|invalid|expired|empty|unset|set|ok|valid|revoked|incorrect)"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """By how the name ends: DB_PASSWORD and apiKey hold secrets; password_file does not."""
    if not re.search(CUES, name.lower()):
        return None
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name[-100:])
    spelled = re.sub(_DECORATION, "", "_".join(words).lower())
    return next((k for k, p in _KINDS.items() if re.search(rf"(?:^|_)(?:{p})\d?$", spelled)), None)


def is_placeholder(value: str) -> bool:
    """$TOKEN, <password>, **** and null stand where a secret would, and say something useful."""
    return bool(re.fullmatch(_PLACEHOLDER, value))


def looks_random(value: str, length: int = 16) -> bool:
    """Made by a machine, rather than of words, a path or a UUID."""
    if len(value) < length or not re.fullmatch(r"[\w+=%~.-][\w+/=%~.-]*", value):
        return False
    if re.fullmatch(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", value):
        return False
    return any(_is_jumbled(piece) for piece in re.split(r"[-_./]", value) if len(piece) >= 8)


def _is_jumbled(piece: str) -> bool:
    runs = re.findall(r"\d+|[A-Z]?[a-z]{3,}|[A-Za-z]", piece)
    digits = sum(map(str.isdigit, piece))
    return len(runs) > max(3, len(piece) / 4) or 4 < digits < len(piece) - 3


def is_secret(kind: Kind, value: str) -> bool:
    """Whether a value that was plainly assigned to a name of this kind is to be removed."""
    if kind == "parameter" or is_placeholder(value):
        return False
    if kind == "maybe":
        return looks_random(value)
    # A short number is a count; a path says where a secret is kept.
    return kind == "password" or not re.fullmatch(r"\d{1,5}|[a-z_.-]*(?:/[a-z_.-]+){2,}", value)
