"""An executor with the ticket tool, a tracker that can misbehave, and a scripted approver."""

from datetime import UTC, datetime

from copilot.backends.protocols import Tracker
from copilot.backends.sources import Sources
from copilot.errors import NotSentError, TransientBackendError
from copilot.records import FiledTicket, User
from copilot.store.database import Store
from copilot.tools.approval import Verdict
from copilot.tools.definition import Context
from copilot.tools.executor import Executor
from copilot.tools.ticket import create_incident_ticket
from tests.support.commands import TICKET

SAM = User("sam")


class Person:
    """Gives the answers in turn, and the last one ever after. A dict is an edit and a yes."""

    def __init__(self, *answers):
        self.answers, self.seen = list(answers), []

    async def review(self, request):
        self.seen.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if callable(answer):
            answer = await answer()
        if isinstance(answer, dict):
            return Verdict("yes", request.revise(answer).fields)
        return Verdict(answer, request.fields)


class MemoryTracker(Tracker):
    label = "the test tracker"

    def __init__(self):
        self.made, self.closed = [], set()
        self.refuses = self.loses_replies = self.blind = False

    async def create(self, ticket):
        if self.refuses:
            raise NotSentError("403 Forbidden")
        self.made.append(ticket)
        if self.loses_replies:
            raise TransientBackendError("connection reset")
        return await self.get(f"#{len(self.made)}")

    async def find(self, markers, since, *, mine):
        if self.blind:
            raise TransientBackendError("503")
        found = [
            await self.get(f"#{number}")
            for number, ticket in enumerate(self.made, 1)
            if {ticket.marker, *ticket.incident_markers} & set(markers)
        ]
        return [ticket for ticket in found if mine or ticket.is_open]

    async def get(self, ticket_id):
        return FiledTicket(ticket_id, None, "", datetime.now(UTC), ticket_id not in self.closed)


def desk(folder, person=None, tracker=None, *, demo=False, **options):
    context = Context(Sources(tickets=tracker, demo=demo))
    store = Store(folder / "store.db")
    return Executor([create_incident_ticket], context, store, approver=person, **options)


async def propose(executor, **changes):
    return (await executor.execute("create_incident_ticket", TICKET | changes, SAM)).result
