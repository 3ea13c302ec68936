"""Makes a message's template by masking what varies from one occurrence to the next."""

import re
from unicodedata import normalize

from copilot.analysis.logs.stamps import MONTH, WEEKDAY, ZONE

MASK = "<*>"
# A route is two words, its resource and the rest, so that /users/NAME does not take in /checkout.
WORD = re.compile(
    r"(?<![\w>.-])(?:/api)?(?:/v\d)?/[\w.-]+|/(?:[\w./-]|<\*>)+|<\*>|\w+(?:[.$/'-]+\w+)*"
)
LONGEST_MESSAGE = 1000
METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT)"
EXCEPTION_NAME = r"(?:[A-Za-z_][\w$]*(?:\.|::|\\))*[\w$]*(?:Error|Exception|Throwable|Fault)"

_HOLE = "\0"
_PIECE = re.compile(
    r"(?<![\w$@%+~/\\-])(?<!\w\.)(?:"
    r"(?P<place>(?:[A-Za-z][\w+.-]{0,40}+://(?:\[[\w:]*\])?|[A-Z]:\\|[.~]{0,2}/(?=[\w.~%{]))[^\s\"'<>,;)\]]*)"
    r"|(?P<address>[0-9A-Fa-f]{0,4}(?::[0-9A-Fa-f]{0,4}){3,}(?![\w:])|[a-f]{8,}\b)"
    r"|[A-Za-z_$%+~-]*+(?:\d|[.@/\\](?=\w))(?:[\w.$@%+~/\\-]*[\w%/])?)",
    re.ASCII,
)
_EXCEPTION = re.compile(EXCEPTION_NAME)
_CLASS = re.compile(r"(?:[a-z_]\w*\.)+[A-Z][a-z]\w*")
_CODE_CUE = re.compile(
    r"(?:code|status|errno|error(?: number)?|err|failed(?= \()|hresult|sqlstate|signal"
    r"|http(?:/[\d.]+)?|returned|responded(?: with)?"
    r"|exit(?:ed)?(?: with)?)[\s\"'=:(\[#]{1,4}$",
    re.IGNORECASE,
)
_CODE = re.compile(r"-?\d{1,5}|0x[0-9A-Fa-f]{1,8}|(?=.*[A-Z])[A-Z\d_-]{3,24}")
_STATUS_CUE = re.compile(r"(?:\b(?:with|got|received|response) |: |\(|^)$")
_STATUS = re.compile(r"4(?:0\d|1[03]|2[29]|99)|50[0-4]")
_AMOUNT = re.compile(r"[:/]\d| ?(?:ms|s|sec\w*|bytes|[kKMG]i?B|rows|items|times|of)\b")
_TERM = re.compile(
    r"(?:ORA|ERR|SQL|TNS|PLS|MY|E)[-_]?\d{3,6}"
    r"|(?i:s3|ec2|k8s|oauth2|http2|ipv[46]|utf-?8|x509|sha\d{1,3}|md5|base64|[45]xx|p9\d)"
)
_ROUTE_CUE = re.compile(rf"\b{METHOD} \"?$")
_PEER_CUE = re.compile(
    r"(?:dial (?:tcp|udp)[46]?:?(?: lookup)?|[Cc]onnect(?:ing|ion)? to|ECONNREFUSED|ENOTFOUND) "
    r"(?P<host>[\w.-]+:)?$"
)
_DOTTED = re.compile(r"[A-Za-z_-]+(?:\.[A-Za-z_-]+)+")
_MIXED_CASE = re.compile(
    r"(?<![\w-])(?:[a-z]++[_-])*+(?=\w{10})((?:[a-z]{0,5}+[A-Z]++){3,}+[a-z]{0,5}+)(?![\w=(-])"
)
_PRIVATE_KEY = r"\w++(?==)(?:(?<=user|name|host|mail)|(?<=id)|(?<=login)|(?<=account))"
_TELLING_KEY = r"(?:code|msg|message|event|action|op|error|err|reason|status|result|method)"
_ANY_SETTING = re.compile(rf"\b(?!{_TELLING_KEY}=)(\w+=)(?:[A-Za-z_][\w-]*+(?!=)|\"[^\"]*\")")
_PRIVATE_SETTING = re.compile(rf"\b({_PRIVATE_KEY}=)(?:[\w-]++(?!=)|\"[^\"]*\")", re.IGNORECASE)
_CALENDAR = re.compile(rf"\b(?:{WEEKDAY},? +(?:{MONTH} +)?|(?=[A-Z]){MONTH}[ /-]+)(?=\0)")
_UNIT = re.compile(
    rf"\0 ?(?:[kKMGT]i?[Bb]|B|bytes?|[mnuµ]?s|(?:milli|micro|m)?sec(?:ond)?s?|micros"
    rf"|[AP]M|{ZONE})\b"
)
_ASIDE = re.compile(r"\0 ?\([\0 ,]*\)")
_NEIGHBOURS = re.compile(r"\0(?:[ ,:;.*/#+|@&-]*\0)+")


def template_of(message: str, *, detailed: bool) -> str:
    """A `detailed` template, for warnings and errors, keeps codes, routes and most settings."""
    if len(message) > LONGEST_MESSAGE:
        message = message[:LONGEST_MESSAGE].rpartition(" ")[0] + " …"
    text = " ".join(normalize("NFC", message).replace(_HOLE, "").split())
    if _DOTTED.fullmatch(text):  # An event's name, such as payment.declined.
        return text
    text = _PIECE.sub(_detailed_piece if detailed else _piece, text)
    text = _MIXED_CASE.sub(_unless_random, text)
    if "=" in text:
        text = (_PRIVATE_SETTING if detailed else _ANY_SETTING).sub(rf"\1{_HOLE}", text)
    text = _UNIT.sub(_HOLE, _CALENDAR.sub("", text))
    text = _ASIDE.sub(_HOLE, _NEIGHBOURS.sub(_HOLE, text))
    return _NEIGHBOURS.sub(_HOLE, text).replace(_HOLE, MASK)


def masked(word: str) -> str:
    """Part of a route keeps its slash."""
    return "/" * word.startswith("/") + MASK


def route_of(target: str) -> str:
    """A request's path without its query, and with its ids masked."""
    path = re.sub(r"^\w+://[^/]*|[?#].*", "", target)
    return re.sub(r"(?<=/)(?!v\d\b)[^/\d@%]*+[\d@%][^/]*", MASK, path)


def _unless_random(match: re.Match[str]) -> str:
    """An id may happen to hold no digit. A name in camel case has fewer capitals, more vowels."""
    word = match[1]
    capitals, vowels = sum(map(str.isupper, word)), sum(map(word.lower().count, "aeiou"))
    changes = len(re.findall(r"[a-z](?=[A-Z])|[A-Z](?=[a-z])", word))
    is_random = changes >= 5 and vowels <= 0.3 * len(word) < capitals
    return _HOLE if is_random and not _EXCEPTION.fullmatch(word) else match[0]


def _piece(match: re.Match[str]) -> str:
    piece = match[0]
    if match.lastgroup:
        return _HOLE + ":" * piece.endswith(":")
    if piece.endswith(("Error", "Exception")) and _EXCEPTION.fullmatch(piece):
        return piece
    if piece.replace("/", "", 1).isalpha():  # I/O, read/write
        return piece
    called = match.string.startswith("(", match.end()) or piece.rpartition(".")[2][:1].isupper()
    is_code = called and piece.replace(".", "").replace("_", "").replace("$", "").isalpha()
    return piece if is_code else _HOLE


def _detailed_piece(match: re.Match[str]) -> str:
    piece = match[0]
    before = match.string[max(match.start() - 20, 0) : match.start()]
    if match["place"] and _ROUTE_CUE.search(before):
        return route_of(piece)
    is_code = (_CODE.fullmatch(piece) and _CODE_CUE.search(before)) or (
        _STATUS.fullmatch(piece) and _STATUS_CUE.search(before)
    )
    if _CLASS.fullmatch(piece) or _says_what_failed(match):
        return piece
    if (is_code and not _AMOUNT.match(match.string, match.end())) or _TERM.fullmatch(piece):
        return piece
    return _piece(match)


def _says_what_failed(match: re.Match[str]) -> bool:
    """The name or port of a peer that was out of reach, or the subject of `db.connect failed`."""
    piece = match[0]
    if not (piece.isdigit() or _DOTTED.fullmatch(piece)):
        return False
    if not match.start():
        return not piece.isdigit() and match.string.startswith((" fail", ": "), match.end())
    peer = _PEER_CUE.search(match.string, max(match.start() - 100, 0), match.start())
    return bool(peer and bool(peer["host"]) == piece.isdigit())
