"""Ranks runbooks with BM25 over their topics, their titles and their whole pages."""

import math
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from copilot.analysis.runbook_pages import Topic, split_front_matter, topics
from copilot.analysis.runbook_terms import compounds, key, pairs, roots, stems
from copilot.records import Runbook

K1, B = 1.2, 0.75
TITLE_WEIGHT = 1.0
OPENING_CHARS = 400
"""A topic's first lines count twice: they say what it is about, while later ones stray."""
ROOT_WEIGHT = 0.5
PAIR_WEIGHT = 0.3
PAGE_WEIGHT = 0.3
SERVICE_BOOST = 1.3
MIN_SHARE = 0.34
"""A convincing topic holds this share of what the query says, rare words counting for more."""
CENTRAL_WEIGHT, CENTRAL_BONUS = 2, 0.3
"""A word this heavy is in the title or often repeated, and adds this much more to the share."""
ENOUGH_WORDS = 5
"""A longer query, such as a pasted log line, need match no more than one of this length."""
MIN_OF_BEST = {True: 0.3, False: 0.5}
"""How near to the best score a further hit must be, by whether it is convincing in itself."""

Bag = Counter[str]


@dataclass(frozen=True)
class Postings:
    """Flat arrays, which load from a cache at once. `starts` says where each term has its rows."""

    terms: Sequence[int]
    starts: Sequence[int]
    rows: Sequence[int]
    weights: Sequence[float]

    def of(self, term: str) -> tuple[Sequence[int], Sequence[float]]:
        place = bisect_left(self.terms, key(term))
        if place == len(self.terms) or self.terms[place] != key(term):
            return (), ()
        span = slice(self.starts[place], self.starts[place + 1])
        return self.rows[span], self.weights[span]


@dataclass(frozen=True)
class Index:
    topics: Postings
    pages: Postings
    page_of: Sequence[int]
    """For each topic, its runbook. A runbook's topics are next to each other."""


@dataclass(frozen=True)
class Match:
    page: int
    topic: int
    score: float
    convincing: bool


def _bag(text: str) -> Bag:
    words = stems(text)
    return Counter([*words, *roots(words), *pairs(words), *compounds(text)])


def _title(runbook: Runbook, topic: Topic) -> str:
    path = PurePosixPath(runbook.path)
    headings = [s.heading for s in topic[0].lineage() if not s.is_role]
    return "\n".join([path.stem, runbook.title, *headings])


def _saturate(bags: list[Bag]) -> Iterator[dict[str, float]]:
    """BM25's term frequency: repeats count for less and less, and for less in a long text."""
    mean = sum(bag.total() for bag in bags) / max(len(bags), 1) or 1
    for bag in bags:
        damping = K1 * (1 - B + B * bag.total() / mean)
        yield {term: count * (K1 + 1) / (count + damping) for term, count in bag.items()}


def _postings(*fields: tuple[float, list[Bag]]) -> Postings:
    found: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for field_weight, bags in fields:
        for row, weighted in enumerate(_saturate(bags)):
            for term, weight in weighted.items():
                entry = found[term]
                entry[row] = entry.get(row, 0) + field_weight * weight
    by_key: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for term, entry in found.items():
        by_key[key(term)].update(entry)
    terms, starts, rows, weights = (
        array("I", sorted(by_key)),
        array("I", [0]),
        array("I"),
        array("f"),
    )
    for term_key in terms:
        rows.extend(by_key[term_key])
        weights.extend(by_key[term_key].values())
        starts.append(len(rows))
    return Postings(terms, starts, rows, weights)


def _service_term(name: str) -> str:
    return f"service={name.casefold()}"


def build_index(runbooks: Iterable[Runbook]) -> Index:
    titles: list[Bag] = []
    bodies: list[Bag] = []
    pages: list[Bag] = []
    page_of = array("I")
    for number, runbook in enumerate(runbooks):
        front_matter, body = split_front_matter(runbook.markdown)
        folders = PurePosixPath(runbook.path).parent.parts
        about = _bag("\n".join([front_matter, *folders, *runbook.services]))
        page = Counter(map(_service_term, (*runbook.services, *folders)))
        for topic in topics(body):
            text = "\n".join(section.text for section in topic)
            bag = _bag(text)
            page.update(stems(text))
            bag.update(about)
            bag.update(_bag(text[:OPENING_CHARS]))
            bodies.append(bag)
            titles.append(Counter(set(_bag(_title(runbook, topic)))))
            page_of.append(number)
        pages.append(page)
    return Index(_postings((1, bodies), (TITLE_WEIGHT, titles)), _postings((1, pages)), page_of)


def _rarity(found_in: int, total: int) -> float:
    return math.log(1 + (total - found_in + 0.5) / (found_in + 0.5))


def _scores(postings: Postings, total: int, terms: dict[str, float]) -> list[float]:
    scores = [0.0] * total
    for term, importance in terms.items():
        rows, weights = postings.of(term)
        importance *= _rarity(len(rows), total)
        for row, weight in zip(rows, weights, strict=True):
            scores[row] += importance * weight
    return scores


def _convincing(index: Index, words: list[str]) -> set[int]:
    """The topics that hold enough of the query to be worth showing."""
    total = len(index.page_of)
    holders = {word: set(index.topics.of(word)[0]) for word in words}
    for first, second, pair in zip(words, words[1:], pairs(words), strict=False):
        for word in (first, second):
            holders[word].update(index.topics.of(pair)[0])
    held = [0.0] * total
    rarities = []
    for word, rows in holders.items():
        if not rows and not word.isalpha():
            continue  # an id or a figure from a log line says nothing about the subject
        rarities.append(rarity := _rarity(max(len(rows), 1), total))
        for row in rows:
            held[row] += rarity
        for row, weight in zip(*index.topics.of(word), strict=True):
            if weight > CENTRAL_WEIGHT:
                held[row] += rarity * CENTRAL_BONUS
        for root in roots([word]):
            for row in set(index.topics.of(root)[0]) - rows:
                held[row] += rarity * ROOT_WEIGHT
    needed = MIN_SHARE * sum(sorted(rarities)[-ENOUGH_WORDS:])
    return {row for row, amount in enumerate(held) if amount > needed}


def rank(index: Index, query: str, service: str | None = None) -> list[Match]:
    """Each runbook's best topic, best first. Those of `service` are preferred."""
    words = stems(query)
    terms = dict.fromkeys(pairs(words), PAIR_WEIGHT) | dict.fromkeys(roots(words), ROOT_WEIGHT)
    terms |= dict.fromkeys([*words, *compounds(query)], 1.0)
    if not (convincing := _convincing(index, words)):
        return []
    by_topic = _scores(index.topics, len(index.page_of), terms)
    by_page = _scores(index.pages, index.page_of[-1] + 1, terms)
    own = set(index.pages.of(_service_term(service))[0]) if service else set()
    rows = sorted(filter(by_topic.__getitem__, range(len(by_topic))), key=lambda r: -by_topic[r])
    best = {index.page_of[row]: row for row in reversed(rows)}
    matches = []
    for page, row in best.items():
        score = (by_topic[row] + PAGE_WEIGHT * by_page[page]) * (
            SERVICE_BOOST if page in own else 1
        )
        matches.append(
            Match(page, row - bisect_left(index.page_of, page), score, row in convincing)
        )
    return sorted(matches, key=lambda match: (-match.score, match.page))


def worth_showing(matches: Sequence[Match]) -> list[Match]:
    """Of ranked matches, those near the best; none unless one of them is convincing."""
    if not any(match.convincing for match in matches):
        return []
    return [m for m in matches if m.score >= MIN_OF_BEST[m.convincing] * matches[0].score]
