"""Which names hold a secret, and which values under such a name are one."""

import base64
import re
from functools import lru_cache
from typing import Literal

Kind = Literal["password", "token", "header", "cookie", "maybe", "parameter"]
"""A `maybe` is a secret if its value looks random; a `parameter`, only in a URL's query too."""

CUES = "pass|pw|secret|token|key|auth|cred|cookie|sess|sig|code|cvv|cvc|jwt|bearer|otp|sid|_pat|pin"
"""Every name that `kind_of` knows holds one of these."""

_SAME_MEMBERS = "value|val|data|raw|plain|plaintext|text|b64|base64|old|new|current|previous"
MEMBERS = f"{_SAME_MEMBERS}|access|refresh|primary|secondary|key"
"""Fields whose name says nothing, so that the name of the object around them decides."""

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
    r"|client|app|application|auth|subscription|hmac|ssh|tls|session|admin|role|jwt)_?keys?"
    r"|jsessionid|phpsessid|sessionid|connect_sid|(?:amz|goog)_signature",
    "maybe": r"auth|secrets|tokens|session_id|[a-z\d]+_key",
    "parameter": r"key|sig|signature|code|session|sid",
}
_LOOKUP_KEY = (
    r"(?:^|_)(?:routing|binding|topology|label|tag|row|range|index|unique|lookup|search|map|field"
    r"|config|state|redis|queue|job|metric|flag|kms|dup|duplicate|invalid|missing|unknown|such)_key$"
)
_PATH = r"[a-z_.-]*(?:/[a-z_.-]+){2,}|(?:~|\.\.?|\$[A-Z_]+|/[a-z]+)(?:/[a-z\d_.-]+)+"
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
    kind = next((k for k, p in _KINDS.items() if re.search(rf"(?:^|_)(?:{p})\d?$", spelled)), None)
    if kind == "maybe" and name.isupper() and spelled.endswith("_key"):
        # In the environment a key is a credential, unless it is one to look things up by.
        return kind if re.search(_LOOKUP_KEY, spelled) else "token"
    outer, _, member = name[-100:].rpartition(".")
    if kind in (None, "parameter") and re.fullmatch(MEMBERS, member.lower()):
        return member_kind(kind_of(outer), member) or kind
    return kind


def member_kind(outer: Kind | None, member: str) -> Kind | None:
    """The kind of one of the `MEMBERS` of an object of this kind."""
    if outer in (None, "parameter"):
        return None
    return outer if re.fullmatch(_SAME_MEMBERS, member.lower()) else "maybe"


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


def looks_generated(value: str, length: int = 16) -> bool:
    """Random, or shorter but with its letter case scrambled, as no word, hash or host name is."""
    if looks_random(value, length):
        return True
    if not re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d+]{8,40}={0,2}", value):
        return False
    # A name in camel case has a word in it, and few pieces: byUserId, HTTPBasic.
    pieces = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", value)
    has_word = any(re.fullmatch(r"(?i:(?=.*[aeiou]))[A-Z]?[a-z]{2,}", piece) for piece in pieces)
    return not has_word or len(pieces) > 0.4 * len(value)


def _is_encoded_login(value: str) -> bool:
    """user:password in base64, as Docker and npm keep it."""
    try:
        return bool(re.fullmatch(rb"[\w.@-]{2,}:[!-~]{2,}", base64.b64decode(value, validate=True)))
    except ValueError:
        return False


def is_secret(kind: Kind, value: str) -> bool:
    """Whether a value that was plainly assigned to a name of this kind is to be removed."""
    if kind == "parameter" or is_placeholder(value):
        return False
    if kind == "maybe":
        # A log's sample shows a list as its items, joined by commas.
        return any(looks_generated(item) or _is_encoded_login(item) for item in value.split(", "))
    # A short number is a count; a path says where a secret is kept.
    return kind == "password" or not re.fullmatch(rf"\d{{1,5}}|{_PATH}", value)
