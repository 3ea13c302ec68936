"""Made-up systems with known faults, written as fixture folders, and triage run on them."""

import json
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from copilot.agent.check.claims import unverified
from copilot.agent.triage.investigation import investigate
from copilot.backends.fixtures import open_fixtures
from copilot.clock import Clock, iso
from copilot.records import User
from copilot.store.database import Store
from copilot.tools.builtin import TOOLS
from copilot.tools.definition import Context
from copilot.tools.executor import Executor

NOW = datetime(2026, 5, 6, 15, 20, tzinfo=UTC)
POINTS = 200
NOISE = "Rejected a malformed coupon code"
FAULTS = {
    "deploy": "Column tenant_ref does not exist",
    "cpu_percent": "Worker queue is saturated, dropping work",
    "memory_percent": "Allocation failed, heap exhausted",
    "errors": "Certificate has expired during handshake",
}


def ago(minutes):
    return iso(NOW - timedelta(minutes=minutes))


@dataclass
class System:
    graph: dict[str, list[str]]
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def __post_init__(self):
        self.metrics, self.logs, self.deploys, self.runbooks = {}, [], [], []
        for name in self.graph:
            usual = {
                "error_rate": self.rng.uniform(0, 0.006),
                "latency_p95_ms": self.rng.uniform(20, 400),
                "request_rate": self.rng.uniform(3, 300),
                "cpu_percent": self.rng.uniform(10, 50),
                "memory_percent": self.rng.uniform(20, 60),
            }
            for metric, level in usual.items():
                noisy = [round(level * self.rng.gauss(1, 0.06), 5) for _ in range(POINTS)]
                self.metrics[name, metric] = noisy
            self.log(name, NOISE, 150, every=5)

    def shift(self, service, metric, minutes, *, add=0.0, times=1.0, to=None, until=0):
        values = self.metrics[service, metric]
        for at in range(POINTS - 1 - minutes, POINTS - until):
            values[at] = to if to is not None else values[at] * times + add

    def log(self, service, message, minutes, *, every=1, level="ERROR"):
        self.logs += [
            {"time": ago(minute), "service": service, "level": level, "message": message}
            for minute in range(minutes, -1, -every)
        ]

    def deploy(self, service, minutes, version="v9.4.1", summary="Routine change"):
        row = {"service": service, "version": version, "time": ago(minutes), "summary": summary}
        self.deploys.append({**row, "author": "kim", "status": "succeeded"})

    def break_(self, cause, fault, minutes):
        """Every caller suffers too, often more loudly. Returns them, the nearest first."""
        self.log(cause, FAULTS[fault], minutes)
        self.shift(cause, "error_rate", minutes, add=self.rng.uniform(0.08, 0.3))
        slower = self.rng.uniform(600, 2000)
        self.shift(cause, "latency_p95_ms", minutes, add=slower)
        if fault == "deploy":
            self.deploy(cause, minutes + self.rng.randint(1, 6))
        elif fault != "errors":
            self.shift(cause, fault, minutes, to=97)
        reached = {cause: minutes}
        for service in (queue := [cause]):
            for caller in (c for c in self.graph if service in self.graph[c] and c not in reached):
                since = reached[caller] = max(4, reached[service] - self.rng.randint(0, 1))
                self.shift(caller, "error_rate", since, add=self.rng.uniform(0.05, 0.35))
                self.shift(caller, "latency_p95_ms", since, add=slower * self.rng.uniform(1, 2.5))
                self.log(caller, "Upstream call failed with status 503", since)
                queue.append(caller)
        return queue[1:]

    def write(self, folder: Path, without=()):
        services = [{"name": name, "depends_on": below} for name, below in self.graph.items()]
        metrics = [
            {"service": s, "metric": m, "start": ago(POINTS - 1), "step_seconds": 60, "values": v}
            for (s, m), v in self.metrics.items()
        ]
        logs = sorted(self.logs, key=lambda line: line["time"])
        files = {
            "services.json": json.dumps({"now": iso(NOW), "services": services}),
            "metrics.json": json.dumps(metrics),
            "logs.jsonl": "".join(json.dumps(line) + "\n" for line in logs),
            "deploys.json": json.dumps(self.deploys),
            "runbooks.json": json.dumps(self.runbooks),
        }
        for name, text in files.items():
            if name.partition(".")[0] not in without:
                (folder / name).write_text(text)
        return folder


def random_system(seed, size=None):
    rng = random.Random(seed)
    count, names = size or rng.randint(4, 12), {}
    while len(names) < count:
        word = "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aeiou") for _ in range(3))
        shape = rng.choice(("{}", "{}-api", "{}_db", "{}Service", "eu.{}", "ns/{}-v2", "{} Q::x"))
        names[word] = shape.format(word)
    order = list(names.values())
    graph = {
        name: rng.sample(order[place + 1 :], min(count - place - 1, rng.randint(0, 3)))
        for place, name in enumerate(order)
    }
    rng.shuffle(order)
    return System({name: graph[name] for name in order}, rng)


class Session:
    """Every brief must also pass the evidence check."""

    def __init__(self, folder, user=None, sources=None, log_span=None):
        self.user, self.log_span = user or User("sam"), log_span
        context = Context(sources or open_fixtures(folder)[0], Clock(NOW))
        self.store = Store(folder / "store.db")
        self.executor = Executor(TOOLS, context, self.store)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *failure):
        await self.executor.context.sources.close()
        self.store.close()

    async def call(self, tool, **args):
        return await self.executor.execute(tool, args, self.user)

    async def ask(self, question, **options):
        executor, known = self.executor, len(self.executor.evidence)
        await executor.begin(question)
        brief = await investigate(
            question,
            call=lambda tool, args: executor.execute(tool, args, self.user),
            offered=executor.allowed(self.user),
            services=executor.context.sources.catalogue.visible(self.user),
            clock=executor.context.clock,
            earlier=list(executor.evidence),
            log_span=self.log_span,
            **options,
        )
        self.reads = executor.evidence[known:]
        assert unverified(brief, executor.evidence, [question]) == [], brief
        return brief

    @property
    def tools_used(self):
        return {read.tool for read in self.reads}


def headline(brief):
    return brief.split("**")[1]
