"""Finds the values given to secret names: in JSON, YAML, XML, flags, headers, URLs and prose."""

import re
from collections.abc import Iterator

from copilot.redaction.names import (
    CUES,
    MEMBERS,
    Kind,
    is_placeholder,
    is_secret,
    kind_of,
    looks_generated,
    looks_random,
    member_kind,
)
from copilot.redaction.shapes import Span

_QUOTE = r"""(?:\\{0,15}["'`]|&quot;|%22)"""
_COLOUR = r"(?:\x1b\[[\d;]{0,12}m){0,3}"
_LINK = (
    rf"(?P<pair>{_QUOTE}?[,:]?(?:\s|\\{{1,8}}n){{0,40}}{_QUOTE}?[Vv]alue{_QUOTE}?[:=] ?)"
    rf"|(?P<closed>{_QUOTE}\]?|\]|\*\*)?{_COLOUR}[ \t]{{0,40}}"
    rf"(?P<sign>=>|:=|=(?!=[ =])|:(?!:)|%3[AD]){_COLOUR}(?:\*\*(?= ))?(?P<gap>[ \t]{{0,40}})"
    r'|(?P<tag>(?: [\w:]{1,40}=\\?"[^"<>]{0,200}"){0,4}>)'
    rf"|(?P<comma>{_QUOTE}, ?)(?=b?{_QUOTE})"
    r"|(?P<space>[ \t]{1,40}(?:(?:is|was|to|set to|changed to|provided):? )?)"
)
_SPACE = r"(?:\s|\\{1,8}n){0,80}+"
_OPENING = rf"(?:(?P<list>\[){_SPACE}|(?:Some|Secret\w*|String)\()?[bur]?(?P<quote>{_QUOTE})"
_FLAT = r"[^{}\[\]()]"
_OBJECT = rf"[\w.]{{0,40}}+[{{\[(](?:{_FLAT}|[{{\[(]{_FLAT}*+[}}\])])*+(?:[{{\[(]{_FLAT}*+)?"
"""Two levels deep and no more, so that nested objects are not read again and again."""
_BARE = (
    r"""(?:[^\s"'`\\&;,\x1b]|["'](?=\w)|\\(?![\\nrt"'])"""
    r"""|[&;,](?![\s"'\\]|$|(?:(?<=;)\w{1,20} )?[\w.%\[\]-]{1,40}[=:]))"""
)
_JUDGED_CHARS = 200
"""An unquoted value is judged by its start, and read to its end only if it goes: linear time."""
_SCHEME = r"\[?(?i:bearer|basic|token|apikey|api-key|negotiate|ntlm|splunk|ssws|bot|key|geniekey) +"
_PROSE = (
    r"(?i)(?:a|an|the|not|no|is|was|has|does|must|should|cannot|can't|could|unable|too|please|user"
    r"|failed|failure|error|wrong|bad|unknown|expected|unexpected|permission|access|connection"
    r"|context|authentication|denied|rejected|mismatch|changed|updated|reset|timeout|timed|field"
    r"|secrets?|this|value|string|str|see|ask|use|get|post|put|dial|open|read|rpc|eof|\S+:|https?://\S*)[.,]?"
)
_STRUCTURE = r"""\[?[{\[(](?:["'].*|\w+[:=].*)?|\w+\(value=.*"""
_CODE = (
    r"(?:self|this|os|process|settings|config|cfg|request|args|var)\.[\w.]+(?:[\[(].*)?"
    r"|[a-z_.]+\(.*"
)


def assigned_secrets(text: str, lowered: str) -> Iterator[Span]:
    if not re.search(CUES, lowered):
        return
    names = re.compile(rf"(?ai)(?:{CUES})[\w-]*+(?:\.[\w-]++)*+")
    position = members_end = 0
    while cue := names.search(text, position):
        position = cue.end()
        before = text[max(0, cue.start() - 80) : cue.start()]
        stem = re.split(r"[^\w.-]", re.sub(r"\\[nrt]|%[\dA-F]{2}|\x1b\[[\d;]*m", "\n", before))[-1]
        name = stem + cue[0]
        if name.lower() == "key" and (word := re.search(r"(?i)(?:api|access|secret) $", before)):
            name = word[0] + name
        if (kind := kind_of(name)) and (link := re.compile(_LINK).match(text, position)):
            lead = before.removesuffix(stem)
            spans = list(_Assignment(text, lead, name, kind, link).secrets())
            yield from spans
            position = max([position, *(end for _, end in spans)])
            if link["sign"] and not spans:
                for span in _member_secrets(text, name, kind, link.end(), members_end):
                    yield span
                    members_end = span[1]


def _member_secrets(text: str, name: str, kind: Kind, start: int, done: int) -> Iterator[Span]:
    """In {"password": {"value": "x"}} the outer name tells what the value is."""
    if not (body := re.compile(_OBJECT).match(text, start)):
        return
    members = re.compile(rf"(?i)(?<![\w.-])(?:{MEMBERS})\b")
    position = max(start, done)
    while member := members.search(text, position, body.end()):
        position = member.end()
        link = re.compile(_LINK).match(text, position)
        if link and link["sign"] and (inner := member_kind(kind, member[0])):
            for span in _Assignment(text, "{", name, inner, link).secrets():
                yield span
                position = span[1]


class _Assignment:
    """A secret's name, the text that leads up to it, and what links it to a value."""

    def __init__(self, text: str, lead: str, name: str, kind: Kind, link: re.Match[str]) -> None:
        self.text, self.lead, self.name, self.kind, self.link = text, lead, name, kind, link
        self.is_flag = name.startswith("-")
        self.starts_line = bool(re.search(r"(?:^|\n|\\n)[ \t-]*$", lead))

    def secrets(self) -> Iterator[Span]:
        start = self.link.end()
        if self._is_no_assignment():
            return
        if opening := re.compile(_OPENING).match(self.text, start):
            yield from self._quoted_list(opening)
        elif self.link["tag"]:
            yield from self._judged(start, self._end(r"[^<]*+(?=</)", start))
        else:
            for first, last in self._unquoted(start):
                is_long = last - first > _JUDGED_CHARS / 2
                yield first, self._end(f"{_BARE}*+", last) if is_long else last

    def _unquoted(self, start: int) -> Iterator[Span]:
        if self.link["space"]:
            yield from self._after_space(start)
        elif self.kind in ("header", "cookie"):
            yield from self._judged(start, len(self.text))
        elif self.text.startswith(("|", ">"), start) and (block := self._block(start)):
            yield block
        else:
            yield from self._bare(start)

    def _is_no_assignment(self) -> bool:
        link, lead = self.link, self.lead
        if link["tag"]:
            return not re.search(r"<(?:\w+:)?$", lead)
        if link["comma"]:  # ("password", "x") is a pair, but ["password", "email"] is a list
            return not self.is_flag and not re.search(rf"\(b?{_QUOTE}$", lead)
        if self.name in ("PWD", "OLDPWD", "PASS"):  # a shell's folder; a test's result
            return self.text.startswith("/", link.end()) or link["sign"] == ":"
        # /etc/passwd: permission denied; arn:aws:secretsmanager:eu-west-1:1:secret:orders
        return link["sign"] == ":" and lead.endswith(("/", ":")) and not link["closed"]

    def _end(self, pattern: str, start: int) -> int:
        match = re.compile(pattern).match(self.text, start)
        return match.end() if match else start

    def _judged(self, start: int, end: int) -> Iterator[Span]:
        if self.kind == "cookie" and start < self._end(r"\[?[\w.-]{1,100}=[^=]", start) <= end:
            yield from self._cookies(start, end)
        elif self.kind in ("header", "cookie"):
            yield from self._credentials(start, end)
        elif self.kind == "parameter":
            if self.lead.endswith(("?", "&", "&amp;")) and looks_random(self.text[start:end]):
                yield start, end
        elif is_secret(self.kind, self.text[start:end]):
            yield start, end

    def _quoted_list(self, first: re.Match[str]) -> Iterator[Span]:
        """One quoted value, or each of a list of them."""
        if not self.link["closed"] and self.text.startswith((" ", ",", "}", "\n"), first.end()):
            return  # the quote closes a string that ends in 'password:'
        following = re.compile(rf"{_QUOTE},{_SPACE}(?P<quote>{_QUOTE})")
        opening: re.Match[str] | None = first
        while opening:
            start, quote = opening.end(), opening["quote"]
            end = self._quoted_end(start, quote)
            spans = list(self._quoted(start, end, quote))
            yield from spans
            # A list that opens inside a kept item is read in its own turn: the time stays linear.
            goes_on = first["list"] and (spans or "[" not in self.text[start:end])
            opening = following.match(self.text, end) if goes_on else None

    def _quoted_end(self, start: int, quote: str) -> int:
        """A quote that is escaped more deeply than the opening one is part of the value."""
        depth = quote.count("\\")
        closing = rf"(?<!\\)(?:\\{{{2 * depth + 2}}})*+(?P<end>{re.escape(quote)})|\n|\Z"
        close = re.compile(closing).search(self.text, start)
        return max(close.span("end")[0], close.start()) if close else start

    def _quoted(self, start: int, end: int, quote: str) -> Iterator[Span]:
        is_sql = self.name == "PASSWORD" or (self.kind == "password" and quote != "`")
        is_sure = not self.link["space"] or self.is_flag or is_sql
        if is_sure or looks_generated(self.text[start:end]):
            yield from self._judged(start, end)

    def _bare_end(self, start: int) -> int:
        value = self.text[start : self._end(f"{_BARE}{{0,{_JUDGED_CHARS}}}", start)]
        if value.startswith("{") and self.lead.endswith(";"):  # ODBC's Pwd={a;b}
            return self._end(r"\{[^}\n]{0,200}\}?", start)
        if self.lead.endswith(";") and self.link["sign"] == "=":
            return max(start + len(value), self._end(r"""[^;\n"'=]{1,80}(?=;)""", start))
        trimmed = value.rstrip(")]}>")
        opened = sum(map(trimmed.count, "([{<")) - sum(map(trimmed.count, ")]}>"))
        return start + min(len(value), len(trimmed) + max(opened, 0))

    def _bare(self, start: int) -> Iterator[Span]:
        start = self._end(_SCHEME, start)
        end = self._bare_end(start)
        value = self.text[start:end]
        if re.fullmatch(_CODE, value) or re.fullmatch(_STRUCTURE, value):
            return  # a line of source in a traceback, or a structure whose fields are judged alone
        if self.link["sign"] == "=" and self.link["gap"] and "=" in value.rstrip("="):
            return  # password= user=sam
        if self.link["sign"] != ":":
            yield from self._judged(start, end)
            return
        if re.fullmatch(_PROSE, value) or is_placeholder(value):
            return
        if (
            not self.link["gap"]
            and re.fullmatch(r"\d{2,5}(?:/.*)?", value)
            and self.kind == "token"
        ):
            return  # a host and its port
        rest = self.text[end : self._end(r"[^\r\n\\]{0,200}", end)].split(" #")[0].rstrip()
        in_sentence = bool(re.match(r" [a-z]+(?: |$)", rest))
        is_setting = self.kind == "password" and self.starts_line and not self.name.istitle()
        if is_setting and (in_sentence or re.fullmatch(r"(?: [\w!-]+)+", rest)):
            end += len(rest)  # YAML needs no quotes around a passphrase
        if self.kind == "password" or not in_sentence or re.search(r"\d|[a-z][A-Z]", value):
            yield from self._judged(start, end)

    def _after_space(self, start: int) -> Iterator[Span]:
        end = self._bare_end(start)
        value = self.text[start:end].rstrip(".:")
        if self.is_flag or self.name in ("requirepass", "masterauth"):
            plain = not value.startswith(("-", "/")) and not re.fullmatch(_PROSE, value)
            wanted = plain and value not in ("flag", "option", "is", "or", "and", "to")
        elif self.kind == "password":
            mixed = re.search(r"[A-Za-z]", value) and re.search(r"\d|[!@#$%^*]\w", value)
            wanted = len(value) >= 6 and bool(mixed) and not re.search(r"=[^=]|[/(]|^sha\d", value)
        else:
            length = 12 if self.name.lower().endswith("key") else 20
            wanted = self.kind == "token" and looks_generated(value, length)
        if wanted:
            yield from self._judged(start, start + len(value))

    def _block(self, start: int) -> Span | None:
        """YAML's `secret: |`, whose value is the lines indented under it."""
        block = re.compile(r"[|>][+-]?\r?\n( +)(\S[^\r\n]*(?:\r?\n\1[^\r\n]*)*+)")
        match = block.match(self.text, start)
        return match.span(2) if match else None

    def _credentials(self, start: int, end: int) -> Iterator[Span]:
        """The scheme stays, since 'Basic' where 'Bearer' was expected may be the fault."""
        parameter = r"""\w+=(?:\\*"[^"\n]*"|[^\s",\\]+)"""
        listed = re.compile(rf"[\w-]{{1,40}} ({parameter}(?:, ?{parameter})++)")
        if match := listed.match(self.text, start, end):
            yield match.span(1)
            return
        after_scheme = self._end(_SCHEME, start)
        after_word = self._end(r"[A-Za-z-]{1,40} ", start)
        if looks_random(self.text[after_word : self._bare_end(after_word)]):
            after_scheme = after_word
        stop = min(end, self._bare_end(after_scheme))
        word = self.text[after_scheme:stop]
        is_prose = after_scheme == start and word.isalpha() and len(word) < 16
        if not (is_prose or is_placeholder(word) or re.fullmatch(_PROSE, word)):
            yield after_scheme, stop

    def _cookies(self, start: int, end: int) -> Iterator[Span]:
        cookie = re.compile(
            r"""\[?(?:; ?)?(?:([\w.-]{1,100})=("[^\s";]+"|[^\s;"'\\]*)|Secure|HttpOnly)"""
        )
        attributes = ("path", "domain", "expires", "max-age", "samesite")
        while match := cookie.match(self.text, start, end):
            start = match.end()
            if match[1] and match[1].lower() not in attributes and not is_placeholder(match[2]):
                yield match.span(2)
