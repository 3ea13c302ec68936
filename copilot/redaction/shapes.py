"""Finds secrets by their own shape, or by the URL or command that carries them.

A rule runs only on text that holds one of its cues, so clean text compiles and scans nothing. Each
repeat is bounded, or consumes what it scans, which keeps the time linear.
"""

import re
from collections.abc import Iterator

from copilot.redaction.names import is_placeholder, looks_generated, looks_random

Span = tuple[int, int]

_EDGE = r"(?:(?<![A-Za-z\d_-])|(?<=\\[nrt])|(?<=%3D)|(?<=%20)|(?<=\dm))"
_KEY = r"[A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BREAK = r"(?:\s|\\+[nr])"
_BASE64 = r"(?:[A-Za-z\d+/=]|\\/)"
_QUOTED = r"""(?<=')[^'\n]{1,200}(?=')|(?<=")[^"\\\n]{1,200}(?=\\*")"""
_ARGUMENT = rf"""(?:\\*["'])?(?P<secret>{_QUOTED}|[^\s"'`\\-][^\s"'`\\]*)"""
_OPTIONS = r"(?: [^\s|;]{1,200}+){0,12}? "

_STRING = r"""b?\\*["'][^"'\n]{0,100}["']"""
_AFTER_PASSWORD = (
    r"(?:[\w-]{1,100}+[.:][\w.:-]{1,200}+|localhost)[/?,]|[^\s@]{0,100}?(?:/@|\?\w+=|://)"
)
"""A host with its path or query. Any other text between two @ is more of the password."""

_VENDORS = {
    "akia asia": r"(?:AKIA|ASIA)[A-Z\d]{16}(?![A-Z\d])",
    "aiza ya29. gocspx-": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,}",
    "glpat- glrt- gldt- glptt- glsa_ glc_": r"gl(?:(?:pat|rt|dt|ptt)-|sa_|c_)[\w=-]{20,}",
    "xox xapp-": r"(?:xox[a-z]|xapp)-[A-Za-z\d-]{10,}",
    "sk-": r"sk-(?:(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{12,}"
    r"|[\w-]{0,20}[A-Za-z\d]{20}[\w-]*)",
    "_live_ _test_ whsec_": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{10,}",
    "sg.": r"SG\.[\w-]{16,}\.[\w-]{16,}",
    "npm_ hf_ gsk_ xai- pplx- r8_": r"(?:npm_|hf_|gsk_|xai-|pplx-|r8_)[A-Za-z\d]{30,}",
    "pypi-age dckr_pat_ atatt sntry": r"(?:pypi-AgE|dckr_pat_|ATATT|sntry[su]_)[\w=+/-]{20,}",
    "hvs. hvb. dp.": r"(?:hv[sb]|dp\.(?:pt|st|sa))\.[\w.-]{20,}",
    "_v1_ shp dapi key-": r"(?:do[opr]_v1_|shp(?:at|ss|ca)_|dapi|key-)[a-f\d]{32,}",
    "nrak- lin_api_ age-secret-key- tskey- pmak- sq0": r"(?:NRAK-|lin_api_|AGE-SECRET-KEY-|tskey-"
    r"|PMAK-|sq0[a-z]{3}-)[\w-]{20,}",
    "q~": r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",
    "eyj": r"eyJ[\w-]{8,}+={0,2}(?:\.[\w-]++={0,2}){1,4}",
    "ls0tls1crudjti": r"LS0tLS1CRUdJTi[A-Za-z\d+/=]{20,}",
    "mii": r"MII[A-Za-z\d+/=]{60,}",
    "$2 $argon2 $6$ $5$": r"\$(?:2[aby]|argon2id?|[56])\$[\w$./+=,]{20,}",
}
_CARRIERS = {
    "private": rf"-{{4,5}} ?BEGIN{_KEY}(?:(?:[^-]|-(?!---))*+-{{4,5}} ?END{_KEY}"
    rf"|(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info): [\w,-]+|{_BASE64}{{16,}}+|{_BASE64}++\s*\Z))++)"
    rf"|(?:(?<![A-Za-z\d+/=\\])|(?<=\\n)){_BASE64}{{4,80}}+{_BREAK}{{1,20}}+-{{4,5}} ?END{_KEY}",
    "@": r"""(?::|(?<=:)\\?)\\?/\\?/[^\s:/"\[]{0,100}+:(?!\d{1,5}[/?#,])"""
    r"""(?P<secret>(?:(?!://)[^\s"@]){1,2000}+"""
    rf"""(?:@(?:[^\s"@/?,]{{0,100}}+|(?!{_AFTER_PASSWORD})[^\s"'@]{{1,100}}+)(?=@)){{0,9}})@""",
    "%40": r"%3A%2F%2F[\w.-]{0,100}%3A(?P<secret>[\w.%-]{1,200}?)%40",
    "@tcp( @unix(": r"(?<![\w.-])[\w.-]{1,100}+:(?P<secret>[^\s:]{1,200})@(?:tcp|unix)\(",
    "jdbc:oracle sqlplus": r"(?:thin:|oci:|sqlplus )\w{1,100}/(?P<secret>[^\s@]{1,200})@",
    "hooks.slack.com /webhook": r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks"
    r"|office\.com/webhookb2)/(?P<secret>[\w/@-]{16,})",
    ":aa": r"(?<!\d)\d{8,10}:AA[\w-]{30,}",
    "bearer": r"(?i:bearer)(?: |%20)(?=[\w+/~.-]{0,40}\d)(?P<secret>[\w+/=~.-]{7,}[\w=])",
    "curl": rf"""curl{_OPTIONS}(?:-u ?|--(?:proxy-)?user[ =])["']?[^\s:]{{0,100}}:{_ARGUMENT}""",
    "mysql mariadb": rf"(?:mysql|mariadb)\w{{0,10}}{_OPTIONS}-p{_ARGUMENT}",
    "sshpass login mongo": rf"(?:sshpass|(?:docker|podman|registry|az|oc) login|mongo\w{{0,10}})"
    rf"{_OPTIONS}-p {_ARGUMENT}",
    "redis-cli": rf"redis-cli{_OPTIONS}-a {_ARGUMENT}",
    # A user and a password as a pair: auth=("sam", "x"), HTTPBasicAuth("sam", "x").
    "auth credential": r"""(?i:auth|credentials?)(?:\\*["'])?(?: ?[=:] ?)?\("""
    rf"""(?:{_STRING}|[\w.]{{1,100}}), ?b?(?=\\*["']){_ARGUMENT}(?=\\*["']\))""",
    # Redis's AUTH, as MONITOR and client libraries quote it. A user may come first.
    "auth": r"""(?:["']AUTH\\*["'],? ?|"auth\\*" """
    r"""|["']auth\\*["'],\s{0,40}\W{0,3}args\W{1,40}?\[ ?)"""
    rf"""(?:{_STRING},? ?)?b?(?=\\*["']){_ARGUMENT}"""
    r"""(?=\\*["'](?:\s{0,40}[\])]|\\*["\r\n]|\\n|\Z))""",
    "identified": rf"""(?i:identified (?:with \w{{1,40}} )?by )(?=["']){_ARGUMENT}""",
}
# These shapes are common in harmless text too, so their value must look random.
_IF_RANDOM = {
    "bearer basic": r"(?i:bearer|basic)(?: |%20)(?P<secret>[\w+/=~.-]{12,})",
    "akia asia": r"(?:AKIA|ASIA)[A-Z\d]{16}\W{1,4}(?P<secret>[A-Za-z\d+/]{40})(?![\w+/])",
    "@": r"://(?P<secret>[\w.~-]{16,200}+)@",
}
_AUTH_COMMAND = r"(?<![\w-])AUTH(?= ([^\s\"'\\]{1,200}+)(?: ([^\s\"'\\]{1,200}+))?( \w)?)"
_TYPED_PASSWORD = r"(?!OAuth|\w+v\d$)(?=.*[a-z])(?=.*[\d!#%^*])[A-Za-z\d][\w!#$%^*@]{5,}"
_OUTCOME = r"(?i)\w+ed:?|ok|error|fail\w*|success\w*|for|from|user|request|\S+:"
_ID = r"[\da-f]+|\w+=[^=].*|.*[.-].*"
_KEY_LINE = (
    r"(?:(?<![\w+/=.:\\-])|(?<=\\n))[A-Za-z\d+/]{64}(?:[A-Za-z\d+/]{6})?"
    r"(?=[\r\n\\\"]|\Z| [A-Za-z\d+/=]{16}| -----)"
)

_RULES = [
    *((cues.split(), f"{_EDGE}(?:{shape})", False) for cues, shape in _VENDORS.items()),
    *((cues.split(), shape, False) for cues, shape in _CARRIERS.items()),
    *((cues.split(), shape, True) for cues, shape in _IF_RANDOM.items()),
    (
        ["@"],
        r"(?<![\w.:/@-])[\w.-]{1,64}+:(?![a-z]+@)(?P<secret>[^\s:/@\"']{1,100}+)@[\w.-]{1,200}+:\d",
        False,
    ),
]
_CUES = [(cue, number) for number, (cues, _, _) in enumerate(_RULES) for cue in cues]


def shaped_secrets(text: str, lowered: str) -> Iterator[Span]:
    for number in {number for cue, number in _CUES if cue in lowered}:
        _, shape, if_random = _RULES[number]
        for match in re.finditer(shape, text):
            group = match.lastgroup or 0
            value = match[group]
            if not is_placeholder(value) and (not if_random or looks_random(value, 12)):
                yield match.span(group)
    if "AUTH " in text:
        yield from _auth_arguments(text)
    if len(text) >= 64:
        # One line of a key, as when a logger writes each line as an event of its own.
        lines = re.finditer(_KEY_LINE, text)
        yield from (
            line.span() for line in lines if sum(map(str.isupper, line[0])) in range(14, 45)
        )


def _auth_arguments(text: str) -> Iterator[Span]:
    """`AUTH [user] password` in Redis, `AUTH PLAIN login` in SMTP. AUTH also tags messages."""
    for match in re.finditer(_AUTH_COMMAND, text):
        last = 2 if match[2] else 1
        is_command = not match[3] and not re.fullmatch(_OUTCOME, match[1])
        for group in range(1, last + 1):
            value = match[group]
            is_password = is_command and group == last and re.fullmatch(_TYPED_PASSWORD, value)
            if is_password or (looks_generated(value) and not re.fullmatch(_ID, value)):
                yield match.span(group)
