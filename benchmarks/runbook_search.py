"""Runbook search beside plain BM25: python benchmarks/runbook_search.py DATA [--no-timing]

DATA holds docs/ (Markdown) and queries-*.jsonl, whose lines are {"query", "expected": [path]}.
"""

import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anyio

from copilot.analysis.runbook_pages import read_runbook, split_front_matter
from copilot.backends.markdown import RunbookLibrary

OFF_TOPIC = [
    "chocolate cake recipe",
    "how do I book a holiday in Spain",
    "quarterly sales forecast for the marketing team",
    "reset my payroll password",
    "the office printer is out of toner",
    "best way to train a puppy",
    "who won the football match last night",
    "refund a customer's duplicate invoice",
    "translate this letter into French",
    "stripe webhook signature mismatch",
    "android app store review rejected",
    "CSS layout broken in Safari",
]


def words(text):
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def plain_bm25(pages):
    """Whole pages, with CamelCase split; no stemming, fields or threshold."""
    bags = {path: Counter(words(text)) for path, text in pages.items()}
    holders = Counter(word for bag in bags.values() for word in bag)
    mean = statistics.mean(bag.total() for bag in bags.values())

    def score(bag, query):
        damping = 1.2 * (0.25 + 0.75 * bag.total() / mean)
        return sum(
            math.log(1 + (len(bags) - holders[w] + 0.5) / (holders[w] + 0.5))
            * bag[w]
            / (bag[w] + damping)
            for w in query
        )

    def search(query):
        scores = {path: score(bag, words(query)) for path, bag in bags.items()}
        return sorted(filter(scores.get, scores), key=scores.get, reverse=True)[:5]

    return search


def ours(pages):
    library = RunbookLibrary("", lambda: [read_runbook(*page) for page in pages.items()])
    return lambda query: [h.source for h in anyio.run(library.search, query, None, 5, bool)]


def long_pages(pages, size=9):
    """Unrelated runbooks joined under one heading, and where each one went."""
    paths = sorted(pages)
    random.Random(0).shuffle(paths)
    joined, moved = {}, {}
    for number, path in enumerate(paths):
        name = f"handbook-{number // size}.md"
        body = re.sub(r"(?m)^# .*", "", split_front_matter(pages[path])[1], count=1)
        topic = f"\n## {Path(path).stem}\n" + re.sub(r"(?m)^(#{2,5} )", r"#\1", body)
        joined[name] = joined.get(name, "# Operations handbook\n") + topic
        moved[path] = f"{name}#{Path(path).stem.lower()}"
    return joined, moved


def recall(search, queries, place, depth=1):
    """At 1 and at 5. A depth of 1 compares pages; 2 compares sections too."""
    ranks = []
    for query in queries:
        wanted = [place(path).split("#")[:depth] for path in query["expected"]]
        ranks.append([source.split("#")[:depth] in wanted for source in search(query["query"])])
    return " / ".join(f"{statistics.mean(any(r[:k]) for r in ranks):.2f}" for k in (1, 5))


def report_recall(data, pages):
    joined, moved = long_pages(pages)
    print("recall at 1 / at 5")
    for file in sorted(data.glob("queries-*.jsonl")):
        queries = [json.loads(line) for line in file.read_text().splitlines()]
        print(f"{file.name}: {len(queries)} queries")
        for name, corpus, place in (("as kept", pages, str), ("long pages", joined, moved.get)):
            mine, plain = (recall(e(corpus), queries, place) for e in (ours, plain_bm25))
            print(f"  {name:26} ours {mine}   plain BM25 {plain}")
        print(f"  long pages, right section  ours {recall(ours(joined), queries, moved.get, 2)}")
    mine, plain = (sum(map(bool, map(e(pages), OFF_TOPIC))) for e in (ours, plain_bm25))
    print(f"of {len(OFF_TOPIC)} off-topic queries, any hit: ours {mine}   plain BM25 {plain}")


def report_time(pages):
    with tempfile.TemporaryDirectory() as scratch:
        folders = {1: Path(scratch, "one"), 2000: Path(scratch, "many")}
        texts = list(pages.values())
        for count, folder in folders.items():
            for number in range(count):
                path = folder / f"team-{number % 40}" / f"page-{number}.md"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{texts[number % len(texts)]}\nOwner: team{number}\n")
        env = {**os.environ, "XDG_CACHE_HOME": scratch, "XDG_STATE_HOME": scratch}
        env["XDG_DATA_HOME"] = scratch

        def seconds(folder):
            command = [Path(sys.executable).with_name("copilot"), "runbooks", "--json"]
            command += ["Prometheus failed to reload its configuration", "--runbooks", folder]
            began = time.perf_counter()
            subprocess.run(
                command, env=env, check=True, capture_output=True, stdin=subprocess.DEVNULL
            )
            return time.perf_counter() - began

        cold = [seconds(folder) for folder in folders.values()][-1]
        runs = [[seconds(folder) for folder in folders.values()] for _ in range(9)]
    one, many = map(statistics.median, zip(*runs, strict=True))
    print(f"copilot runbooks: 1 runbook {one:.3f} s; 2,000 warm {many:.3f} s", end=" ")
    print(f"({many / one - 1:+.0%}); 2,000 cold {cold:.1f} s")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    docs = data / "docs"
    pages = {p.relative_to(docs).as_posix(): p.read_text() for p in sorted(docs.rglob("*.md"))}
    report_recall(data, pages)
    if "--no-timing" not in sys.argv:
        report_time(pages)
