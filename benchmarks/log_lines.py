"""Seeded log lines for the speed benchmark."""

import json
import random
import re
import string
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

START = 1_798_800_000
MESSAGES = [
    (22, "INFO", "request {uuid} completed in {n} ms"),
    (14, "INFO", '{ip} "GET /api/v1/{noun}/{n} HTTP/1.1" {status} {n}'),
    (8, "INFO", "user {user} signed in from {ip} session {hex}"),
    (8, "DEBUG", "cache miss for key {noun}:{hex} ttl={n}s"),
    (6, "INFO", "order {n} placed by {user}, total {n}.{n} EUR, {n} items"),
    (5, "INFO", "stored /srv/uploads/{user}/{hex}.pdf ({n} bytes)"),
    (5, "DEBUG", "query took {n} ms rows={n} table={noun} trace={hex}"),
    (4, "INFO", "published event to topic {noun} partition {n} offset {n}"),
    (4, "INFO", "charge ch_{token} captured for {user}@example.com"),
    (3, "INFO", "health check passed on pod api-{hex} after {n} ms"),
    (3, "WARN", "slow response from {ip}:{n} after {n} ms, attempt {n}"),
    (2, "WARN", "rate limit reached for user {user}, retry in {n}s"),
    (2, "ERROR", "connection to {ip}:5432 refused (pool {n}/{n})"),
    (1, "ERROR", "payment {uuid} declined with code {code}"),
    (1, "ERROR", "unhandled exception in request {uuid}{trace}"),
]
NOUNS = ["orders", "bookings", "invoices", "shipments", "carts", "rates", "ports", "quotes"]
FRAMES = [f"\tat com.example.{n}.Service.handle(Service.java:{len(n) * 17})" for n in NOUNS]
ERRORS = ["java.lang.NullPointerException", "java.net.SocketTimeoutException: Read timed out"]


def _fillers(rng: random.Random, names: int) -> dict[str, Callable[[], object]]:
    users = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9))) for _ in range(names)
    ]
    return {
        "n": lambda: rng.randrange(10 ** rng.randint(1, 5)),
        "ip": lambda: f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}",
        "hex": lambda: f"{rng.getrandbits(64):016x}",
        "uuid": lambda: uuid.UUID(int=rng.getrandbits(128)),
        "token": lambda: "".join(rng.choices(string.ascii_letters + string.digits, k=20)),
        "user": lambda: rng.choice(users),
        "noun": lambda: rng.choice(NOUNS),
        "status": lambda: rng.choices((200, 201, 304, 404, 500, 503), (80, 5, 8, 5, 1, 1))[0],
        "code": lambda: rng.choice((51, 54, 61, 91)),
        "trace": lambda: "\n".join(["", rng.choice(ERRORS), *FRAMES[rng.randrange(3) :]]),
    }


def generated(style: str, names: int = 2000) -> Iterator[str]:
    """Events as `text` or `json`, with ids, traces and paths, and user names from a pool."""
    rng = random.Random(7)
    fill, slot, now = _fillers(rng, names), re.compile(r"\{(\w+)\}"), float(START)
    while True:
        for _, level, pattern in rng.choices(MESSAGES, [m[0] for m in MESSAGES], k=1000):
            now += rng.expovariate(20)
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f"{now % 1:.3f}Z"[-5:]
            message = slot.sub(lambda match: str(fill[match[1]]()), pattern)
            if style == "text":
                yield from f"{stamp} {level:5} [worker-{rng.randrange(32)}] {message}".split("\n")
                continue
            record = {"level": level.lower(), "ts": stamp, "msg": message}
            extra = {"trace_id": "hex", "user": "user", "component": "noun", "duration_ms": "n"}
            record |= {key: fill[kind]() for key, kind in extra.items()}
            yield json.dumps(record, separators=(",", ":"))


def repeated(folder: Path) -> Iterator[str]:
    """Real lines again and again, with fresh numbers after each line's header."""
    rng, number = random.Random(7), re.compile(r"\d{3,}")
    files = [log.read_text(errors="replace").splitlines() for log in sorted(folder.glob("*.log"))]
    while True:
        for line in (line for lines in files for line in lines):
            fresh = number.sub(lambda match: str(rng.randrange(10 ** len(match[0]))), line[30:])
            yield line[:30] + fresh
