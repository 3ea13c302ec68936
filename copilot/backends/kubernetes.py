"""Deploys read from Kubernetes Deployments, through the user's own kubectl and context."""

import json
from collections.abc import Sequence
from datetime import datetime

from copilot.backends.kubernetes_history import has_rollback, history
from copilot.backends.program import ProgramSource
from copilot.backends.settings import Site
from copilot.backends.together import each
from copilot.errors import BackendError
from copilot.records import Deploy, Json
from copilot.settings import Table, checked

_NAME_LABELS = ("app.kubernetes.io/name", "app", "service.istio.io/canonical-name", "service")


class Settings(Table):
    kubectl: str = "kubectl"
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    """The context's own by default; "*" is all of them."""


class Workload(Table):
    """Where one service runs."""

    context: str | None = None
    namespace: str | None = None
    deployment: str | None = None
    selector: str | None = None


class Kubernetes(ProgramSource):
    def __init__(self, settings: Settings, site: Site) -> None:
        place = "/".join(filter(None, (settings.context, settings.namespace)))
        super().__init__(f"Kubernetes ({place or 'the current context'})", site)
        self._settings = settings
        self._own = {
            name: checked(Workload, table.deploys, site.origin, "services", name, "deploys")
            for name, table in site.services.items()
            if isinstance(table.deploys, dict)
        }

    async def deploys(self, service: str, start: datetime, end: datetime) -> Sequence[Deploy]:
        workload = self._own.get(service) or Workload()
        try:
            deployments = await self._deployments(service, workload)
            owned = await each(lambda deployment: self._owned(deployment, workload), deployments)
            deploys = [
                (revision.latest or end, revision.deploy(service, named=len(deployments) > 1))
                for deployment, (replica_sets, events) in zip(deployments, owned, strict=True)
                for revision in history(deployment, replica_sets, events, end)
                if revision.may_lie_within(start, end)
            ]
        except (LookupError, TypeError, ValueError, AttributeError):
            raise BackendError(f"{self.label}: kubectl gave objects that we cannot read") from None
        return [deploy for _, deploy in sorted(deploys, key=lambda pair: pair[0], reverse=True)]

    async def check(self) -> str:
        if not (deployments := await self._list("deployments", Workload())):
            raise BackendError(f"{self.label} has no Deployments; check namespace and context")
        await self._owned(deployments[0], Workload())
        return f"{len(deployments)} Deployments, and their ReplicaSets, can be read"

    async def _deployments(self, service: str, workload: Workload) -> list[Json]:
        """Matched here, so that no name becomes an argument. An unknown namespace lists nothing."""
        picked = [f"--selector={workload.selector}"] if workload.selector else []
        found = await self._list("deployments", workload, *picked)
        selector = self._site.selector(service, "deploys")
        names = selector if isinstance(selector, tuple) else (workload.deployment or service,)
        if workload.deployment or not workload.selector:
            named = [d for d in found if d["metadata"]["name"] in names]
            found = named or [d for d in found if not _label_names(d).isdisjoint(names)]
        if not found:
            raise BackendError(
                f"{self.label} has no Deployment for {names[0]}, so its deploys are unknown; "
                "check namespace, or set deploys in that service's table"
            )
        return found

    async def _owned(self, deployment: Json, workload: Workload) -> list[list[Json]]:
        """Its ReplicaSets and its scaling events."""
        uid = deployment["metadata"]["uid"]
        place = Workload(context=workload.context, namespace=deployment["metadata"]["namespace"])
        labels = deployment["spec"]["selector"].get("matchLabels", {})
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        listed = await self._list("replicasets", place, f"--selector={selector}")
        replica_sets = [
            item
            for item in listed
            if any(owner["uid"] == uid for owner in item["metadata"].get("ownerReferences", ()))
        ]
        about = f"--field-selector=involvedObject.uid={uid},reason=ScalingReplicaSet"
        try:
            events = await self._list("events", place, about) if has_rollback(replica_sets) else []
        except BackendError:
            events = []  # They only sharpen the time of a rollback, which is marked approximate.
        return [replica_sets, events]

    async def _list(self, resource: str, workload: Workload, *options: str) -> list[Json]:
        """kubectl follows the pages itself."""
        settings = self._settings
        program = (
            str(self._site.path(settings.kubectl)) if "/" in settings.kubectl else settings.kubectl
        )
        command = [program, "get", resource, "--output=json", *options]
        if settings.kubeconfig:
            command.append(f"--kubeconfig={self._site.path(settings.kubeconfig)}")
        if context := workload.context or settings.context:
            command.append(f"--context={context}")
        if namespace := workload.namespace or settings.namespace:
            command.append("--all-namespaces" if namespace == "*" else f"--namespace={namespace}")
        output = await self.run(command)
        try:
            return list(json.loads(output)["items"])
        except (ValueError, KeyError, TypeError):
            raise BackendError(f"{self.label}: kubectl printed no list of {resource}") from None


def _label_names(deployment: Json) -> set[str | None]:
    holders = deployment["metadata"], deployment["spec"]["template"]["metadata"]
    return {holder.get("labels", {}).get(label) for holder in holders for label in _NAME_LABELS}
