"""A Deployment's revisions, worked out from its ReplicaSets.

A rollback gives an old ReplicaSet a new revision number and keeps its creation time. So only a
ReplicaSet's first revision has an exact time; a later one is dated from clues, or not at all.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from copilot.clock import parse_time
from copilot.records import Deploy, Json

_REVISION = "deployment.kubernetes.io/revision"
_EARLIER = "deployment.kubernetes.io/revision-history"
_CAUSE = "kubernetes.io/change-cause"
_RESTARTED = "kubectl.kubernetes.io/restartedAt"


@dataclass
class Revision:
    deployment: str
    number: int
    template: Json
    replica_set: str
    rolls_back_to: int | None
    time: datetime | None
    earliest: datetime | None = None
    latest: datetime | None = None
    """With `earliest`: what the neighbouring revisions say of its time."""
    version: str = ""
    summary: str = ""
    status: str = "superseded"

    def may_lie_within(self, start: datetime, end: datetime) -> bool:
        return (self.latest or end) >= start and (self.earliest or start) <= end

    def deploy(self, service: str, *, named: bool) -> Deploy:
        # No author: the cluster records which program made a change, never which person.
        summary = f"{self.deployment + ' ' if named else ''}revision {self.number}: {self.summary}"
        approximate = self.rolls_back_to is not None
        return Deploy(service, self.version, self.time, "", summary, self.status, approximate)


def has_rollback(replica_sets: Sequence[Json]) -> bool:
    return any(_EARLIER in _annotations(item) for item in replica_sets)


def history(
    deployment: Json, replica_sets: Sequence[Json], events: Sequence[Json], now: datetime
) -> list[Revision]:
    """Newest first."""
    name = "{namespace}/{name}".format_map(deployment["metadata"])
    revisions = sorted(
        (r for item in replica_sets for r in _revisions(name, item)), key=lambda r: r.number
    )
    if not revisions:
        return []
    progress = _progress(deployment)
    _date(revisions, events, progress)
    _describe(revisions, _main_container(deployment, revisions), _own_causes(replica_sets))
    outcomes = {
        "NewReplicaSetAvailable": "succeeded",
        "ProgressDeadlineExceeded": "failed",
        "DeploymentPaused": "paused",
    }
    revisions[-1].status = outcomes.get(progress.get("reason", ""), "progressing")
    for revision, following in pairwise(revisions):
        if following.earliest and following.earliest > now:
            revision.status = ""  # Its fate lies after a --now that was given.
    return revisions[::-1]


def _describe(revisions: list[Revision], main: str, causes: dict[str, str | None]) -> None:
    for before, revision in zip([None, *revisions], revisions, strict=False):
        revision.version = _tag(
            _images(revision.template).get(main) or next(iter(_images(revision.template).values()))
        )
        changes = list(_changes(before, revision))
        if revision.rolls_back_to is not None:
            changes.insert(0, f"rollback to revision {revision.rolls_back_to}")
            if before and before.number == revision.number - 1:
                before.status = "rolled back"
        elif cause := causes.get(revision.replica_set):
            changes.append(f"change-cause: {cause}")
        revision.summary = "; ".join(changes)


def _annotations(item: Json) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def _revisions(deployment: str, replica_set: Json) -> Iterator[Revision]:
    notes, metadata = _annotations(replica_set), replica_set["metadata"]
    written = [*notes.get(_EARLIER, "").split(","), notes.get(_REVISION, "")]
    numbers = [int(number) for number in written if number.isdecimal()]
    template, created = replica_set["spec"]["template"], parse_time(metadata["creationTimestamp"])
    for earlier, number in zip([None, *numbers], numbers, strict=False):
        time = created if earlier is None else None
        yield Revision(deployment, number, template, metadata["name"], earlier, time)


def _progress(deployment: Json) -> Json:
    conditions = deployment.get("status", {}).get("conditions", ())
    return next((c for c in conditions if c["type"] == "Progressing"), {})


def _date(revisions: list[Revision], events: Sequence[Json], progress: Json) -> None:
    """Date each rollback between its neighbours, from the newest back."""
    floor = None
    for revision in revisions:
        floor = revision.earliest = revision.time or floor
    ceiling = None
    for revision in reversed(revisions):
        if revision.time is None:
            clues = list(_scaled_up(revision.replica_set, events))
            if not clues and revision is revisions[-1] and progress.get("lastUpdateTime"):
                clues = [parse_time(progress["lastUpdateTime"])]
            possible = [t for t in clues if (revision.earliest or t) <= t <= (ceiling or t)]
            revision.time = max(possible, default=None)
            revision.earliest = revision.time or revision.earliest
        ceiling = revision.latest = revision.time or ceiling


def _scaled_up(replica_set: str, events: Sequence[Json]) -> Iterator[datetime]:
    """Like events are merged into one, which keeps its first and last times."""
    for event in events:
        message = event.get("message", "") + " "
        if f"Scaled up replica set {replica_set} " in message and " from 0 " in message:
            stamps = (event.get(key) for key in ("firstTimestamp", "lastTimestamp", "eventTime"))
            yield from map(parse_time, filter(None, stamps))


def _own_causes(replica_sets: Sequence[Json]) -> dict[str, str | None]:
    """A cause is inherited by later revisions and may overwrite an earlier one's: trust no copy."""
    causes = {item["metadata"]["name"]: _annotations(item).get(_CAUSE) for item in replica_sets}
    uses = Counter(causes.values())
    return {name: cause for name, cause in causes.items() if uses[cause] == 1}


def _main_container(deployment: Json, revisions: list[Revision]) -> str:
    """The one whose image is the version: named as the Deployment is, else most often changed."""
    current, name = _images(revisions[-1].template), deployment["metadata"]["name"]
    if name in current:
        return str(name)
    return max(current, key=lambda c: len({_images(r.template).get(c) for r in revisions}))


def _images(template: Json) -> dict[str, str]:
    return {container["name"]: container["image"] for container in template["spec"]["containers"]}


def _tag(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    return name.partition(":")[2] or digest[:19] or "latest"


def _changes(before: Revision | None, after: Revision) -> Iterator[str]:
    """What differs from the revision before. A variable's value may be secret, so is left out."""
    if before is None or before.number != after.number - 1:
        yield f"image {', '.join(_images(after.template).values())}"
        return
    changes: list[str] = []
    old = {container["name"]: container for container in before.template["spec"]["containers"]}
    for container in after.template["spec"]["containers"]:
        changes += _container_changes(old.get(container["name"], {}), container)
    restarted = _annotations(after.template).get(_RESTARTED)
    if (
        restarted
        and restarted != _annotations(before.template).get(_RESTARTED)
        and not after.rolls_back_to
    ):
        changes.append("restart")
    yield from changes or ["pod template changed"]


def _container_changes(old: Json, new: Json) -> Iterator[str]:
    if old.get("image") != new["image"]:
        yield f"image {new['image']}" + (f" (was {_tag(old['image'])})" if old else " added")
    if not old:
        return
    was, now = ({variable["name"]: variable for variable in c.get("env", ())} for c in (old, new))
    if names := sorted(name for name in was | now if was.get(name) != now.get(name)):
        yield f"env changed: {', '.join(names)}"
    if keys := sorted(
        k for k in old | new if k not in ("image", "env") and old.get(k) != new.get(k)
    ):
        yield f"{', '.join(keys)} changed"
