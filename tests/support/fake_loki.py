"""A fake Loki, written from its documentation. It runs the little LogQL that we send."""

import json
import re
from collections import Counter, defaultdict

_STRING = r'"(?:[^"\\]|\\.)*"'
_MATCHER = rf"(\w+)(=~|!~|!=|=)({_STRING})"
_SELECTOR = re.compile(rf"\{{((?:{_MATCHER},?)+)\}}")
_STAGE = re.compile(
    rf" (?:(\|~|!~) ({_STRING})|\| {_MATCHER}|\| (json|drop __error__, __error_details__))"
)
_COUNT = re.compile(r"sum(?: by \(([\w, ]+)\) )?\(count_over_time\((.*) \[(\d+)ms\]\)\)", re.DOTALL)


class FakeLoki:
    def __init__(self, tenant=None):
        self.rows, self.tenant, self.warnings = [], tenant, []

    def push(self, time, line, **labels):
        self.rows.append((round(time.timestamp() * 1e6) * 1000, line, labels))

    def __call__(self, request):
        if self.tenant and request.headers.get("x-scope-orgid") != self.tenant:
            return 401, b"no org id\n"
        action, *name = request.path.removeprefix("/loki/api/v1/").split("/")[:2]
        try:
            data = getattr(self, action)(*name, **request.params)
        except ValueError as error:
            return 400, str(error).encode()
        return 200, {"status": "success", "data": data, "warnings": self.warnings}

    def labels(self):
        return sorted({name for _, _, labels in self.rows for name in labels})

    def label(self, name, start, end, query=None):
        rows = self._select(query or f'{{{name}=~".+"}}', _nanoseconds(start), _nanoseconds(end))
        return sorted({labels[name] for _, _, labels in rows if name in labels})

    def query(self, query, time):
        if not (count := _COUNT.fullmatch(query)):
            raise ValueError("log queries are not supported as an instant query type")
        names, end = re.findall(r"\w+", count[1] or ""), _nanoseconds(time) + 1
        sums = Counter()
        for _, _, labels in self._select(count[2], end - int(count[3]) * 10**6, end):
            if "__error__" in labels:
                raise ValueError("pipeline error: 'JSONParserErr' for series")
            sums[tuple((name, labels[name]) for name in names if name in labels)] += 1
        rows = [{"metric": dict(key), "value": [end / 1e9, str(n)]} for key, n in sums.items()]
        return {"resultType": "vector", "result": rows}

    def query_range(self, query, start, end, limit="100", direction="backward"):
        start, end = _nanoseconds(start), _nanoseconds(end)
        if int(limit) > 5000 or end - start > 721 * 3600 * 10**9:
            raise ValueError("the query exceeds a limit")
        rows = sorted(self._select(query, start, end), key=lambda row: row[0])
        streams = defaultdict(list)
        for stamp, line, labels in rows[:: -1 if direction == "backward" else 1][: int(limit)]:
            streams[tuple(labels.items())].append([str(stamp), line])
        result = [{"stream": dict(key), "values": values} for key, values in streams.items()]
        return {"resultType": "streams", "result": result}

    def _select(self, query, start, end):
        selector = _SELECTOR.match(query)
        if not selector or _STAGE.sub("", stages := query[selector.end() :]):
            raise ValueError(f"parse error in {query}")
        rows = [row for row in self.rows if start <= row[0] < end]
        for matcher in re.findall(_MATCHER, selector[1]):
            if matcher[0] == "detected_level":
                return []  # It is structured metadata, which a selector does not see.
            rows = _labelled(rows, *matcher)
        for operator, pattern, *matcher, word in _STAGE.findall(stages):
            if operator:
                search = re.compile(_unquoted(pattern)).search
                rows = [row for row in rows if bool(search(row[1])) == (operator == "|~")]
            elif word == "json":
                rows = [(stamp, line, labels | _parsed(line)) for stamp, line, labels in rows]
            elif word:
                rows = [
                    (*row[:2], {k: v for k, v in row[2].items() if k != "__error__"})
                    for row in rows
                ]
            else:
                rows = _labelled(rows, *matcher)
        return rows


def _labelled(rows, name, operator, literal):
    value = _unquoted(literal)
    matches = re.compile(value if "~" in operator else re.escape(value)).fullmatch
    return [row for row in rows if bool(matches(row[2].get(name, ""))) == (operator[0] == "=")]


def _unquoted(literal):
    if re.search(r"(?<!\\)\\ud[89ab]", literal):
        raise ValueError("invalid syntax")
    return json.loads(literal)


def _parsed(line):
    try:
        return {key: str(value) for key, value in json.loads(line).items()}
    except ValueError:
        return {"__error__": "JSONParserErr"}


def _nanoseconds(text):
    return int(text) * (10**9 if len(text) <= 10 else 1)
