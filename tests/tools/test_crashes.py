"""Real processes that race for one ticket, or are killed while filing it."""

import multiprocessing
import os
import signal
import sys

import anyio
import pytest

from copilot.backends.local_tracker import LocalTracker
from copilot.store.database import Store
from copilot.store.ledger import Ledger
from tests.support.desk import SAM, Person, desk, propose

# The server has imported everything once, so each process starts at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "copilot.tools.writes", "anyio._backends._asyncio"])


class CountingTracker(LocalTracker):
    """Has a file of its own, and counts every send, as a tracker without de-duplication would."""

    def __init__(self, folder):
        super().__init__(Store(folder / "tracker.db"))
        self.label, self.log = "the counting tracker", folder / "sends"

    async def create(self, ticket):
        filed = await super().create(ticket)
        with self.log.open("a") as log:
            log.write(".")
        return filed

    @property
    def sends(self):
        return len(self.log.read_text()) if self.log.exists() else 0


def race(folder, barrier, results):
    async def yes_together():
        barrier.wait(30)
        return "yes"

    barrier.wait(30)
    executor = desk(folder, Person(yes_together), CountingTracker(folder))
    results.put(anyio.run(propose, executor).get("status"))


def die_at(folder, step):
    """Killed at the step'th call or return in our writing code, counted from the yes."""
    remaining = [step]

    def count(frame, event, arg):
        name = frame.f_code.co_filename
        if name.endswith(("ledger.py", "delivery.py")) and frame.f_code.co_name in STEPS:
            remaining[0] -= event in ("call", "return")
            if remaining[0] <= 0:
                os.kill(os.getpid(), signal.SIGKILL)

    async def yes():
        sys.setprofile(count)
        return "yes"

    anyio.run(propose, desk(folder, Person(yes), CountingTracker(folder)))


STEPS = ("open_elsewhere", "claim", "_update", "send", "_record", "created", "release")


def test_eight_processes_that_all_say_yes_file_one_ticket(tmp_path):
    barrier, results = PROCESSES.Barrier(8), PROCESSES.SimpleQueue()
    racers = [PROCESSES.Process(target=race, args=(tmp_path, barrier, results)) for _ in range(8)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join(60)
    assert [racer.exitcode for racer in racers] == [0] * 8
    assert sorted(results.get() for _ in racers) == ["created"] + ["duplicate"] * 7
    assert CountingTracker(tmp_path).sends == 1


@pytest.mark.anyio
async def test_a_kill_at_any_step_gives_no_second_ticket_and_no_forgotten_one(tmp_path):
    left = set()
    for step in range(1, 100):
        folder = tmp_path / str(step)
        victim = PROCESSES.Process(target=die_at, args=(folder, step))
        victim.start()
        victim.join(60)
        if victim.exitcode == 0:
            break
        tracker, ledger = CountingTracker(folder), Ledger(Store(folder / "store.db"))
        [entry] = ledger.since()
        left.add((entry.state, tracker.sends))
        # The model tries again, and then a person deals with whatever is still open.
        await propose(desk(folder, Person("yes"), tracker), idempotency_key="another")
        await desk(folder, Person("yes"), tracker).resume(ledger.get(entry.id), SAM)
        assert (tracker.sends, [entry.state for entry in ledger.since()]) == (1, ["created"])
    assert left == {("draft", 0), ("unknown", 0), ("unknown", 1), ("created", 1)}
