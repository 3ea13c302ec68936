"""Against a real control plane. It stamps its own times, so these tests move the window instead."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from copilot.backends.kubernetes_history import history
from copilot.errors import BackendError, TransientBackendError
from tests.support import servers, web

pytestmark = pytest.mark.anyio
real = pytest.mark.servers
DAY = timedelta(days=1)


@pytest.fixture(scope="module")
def rolled_back(cluster):
    """Makes five revisions of shop/api, and gives a moment just before the last: a rollback."""
    cluster.kubectl("create namespace shop")
    cluster.roll("shop", "api", "create deployment api --image=registry.test:5000/api:v1", 1)
    cluster.kubectl("-n shop annotate deployment/api kubernetes.io/change-cause=inherited")
    cluster.roll("shop", "api", "set image deployment/api api=registry.test:5000/api:v2", 2)
    cluster.roll("shop", "api", "set env deployment/api POOL=hunter2", 3)
    cluster.roll("shop", "api", "rollout restart deployment/api", 4)
    cluster.roll("shop", "api", "scale deployment/api --replicas=2", 4)
    cluster.roll("shop", "blue", "create deployment blue --image=web@sha256:" + "ab" * 32, 1)
    cluster.kubectl("-n shop label deployment/blue app.kubernetes.io/name=web")
    labels = {"app": "api", "track": "canary"}  # which api's selector matches too
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "c:9"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    canary = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "canary"}}
    manifest = cluster.kubeconfig.with_name("canary.json")
    manifest.write_text(json.dumps({**canary, "spec": spec}))
    cluster.roll("shop", "canary", f"create --filename={manifest}", 1)
    time.sleep(1.1)
    moment = datetime.now(UTC).replace(microsecond=0)
    cluster.roll("shop", "api", "rollout undo deployment/api --to-revision=1", 5)
    return moment


@pytest.fixture
def deploys(configure, cluster, rolled_back):
    async def deploys(service, start=None, end=None, services=(), **table):
        table = cluster.table(**{"namespace": "shop", **table})
        source, now = configure(deploys=table, services=dict(services)).deploys, datetime.now(UTC)
        return await source.deploys(service, start or now - DAY, end or now)

    return deploys


@real
async def test_each_revision_says_what_changed_and_scaling_is_none(deploys):
    assert [(d.version, d.summary, d.status) for d in await deploys("api")] == [
        (
            "v1",
            "revision 5: rollback to revision 1; image registry.test:5000/api:v1 (was v2); "
            "env changed: POOL",
            "progressing",
        ),
        ("v2", "revision 4: restart", "rolled back"),
        ("v2", "revision 3: env changed: POOL", "superseded"),
        ("v2", "revision 2: image registry.test:5000/api:v2 (was v1)", "superseded"),
        ("v1", "revision 1: image registry.test:5000/api:v1", "superseded"),
    ]


@real
async def test_a_rollback_is_found_though_its_replica_set_is_old(deploys, rolled_back):
    [rollback] = await deploys("api", start=rolled_back)
    assert rollback.approximate
    assert rollback.time >= rolled_back
    assert len(await deploys("api", end=rolled_back - timedelta(seconds=0.5))) == 4
    assert await deploys("api", start=rolled_back + DAY, end=rolled_back + 2 * DAY) == []


@real
@pytest.mark.parametrize(
    "table",
    [
        {},
        {"namespace": "*"},
        {
            "namespace": "default",
            "services": {"web": {"deploys": {"namespace": "shop", "deployment": "blue"}}},
        },
        {"services": {"web": {"deploys": {"selector": "app=blue"}}}},
    ],
)
async def test_a_deployment_is_found_by_label_or_by_the_config(deploys, table):
    assert [d.version for d in await deploys("web", **table)] == ["sha256:abababababab"]


@real
@pytest.mark.parametrize(
    ("service", "table", "cause"),
    [
        ("api", {"namespace": "typo"}, "no Deployment for api"),
        ("--help", {}, "no Deployment for --help"),
        ("api", {"context": "guest"}, "forbidden"),
        ("api", {"context": "typo"}, "typo"),
        ("api", {"kubectl": "./missing"}, "cannot run"),
    ],
)
async def test_a_wrong_place_is_an_error_and_not_no_deploys(deploys, service, table, cause):
    with pytest.raises(BackendError, match=cause):
        await deploys(service, **table)


@real
async def test_a_cluster_that_is_down_may_be_tried_again(deploys, tmp_path):
    cert, _ = servers.certificate(tmp_path)
    with web.serve(lambda request: web.HANG_UP) as gone:
        (tmp_path / "down").write_text(servers.kubeconfig(gone.url, cert))
    with pytest.raises(TransientBackendError):
        await deploys("api", kubeconfig="down")


def at(hour):
    return datetime(2026, 3, 1, hour, tzinfo=UTC)


def template(version):
    containers = [{"name": "proxy", "image": "envoy:1"}, {"name": "app", "image": f"api:{version}"}]
    return {"metadata": {}, "spec": {"containers": containers}}


def replica_set(version, hour, revision, earlier=None):
    notes = {"deployment.kubernetes.io/revision": str(revision)}
    if earlier:
        notes["deployment.kubernetes.io/revision-history"] = earlier
    metadata = {"name": version, "annotations": notes, "creationTimestamp": at(hour).isoformat()}
    return {"metadata": metadata, "spec": {"template": template(version)}}


def test_an_old_rollback_without_events_has_no_time_but_keeps_its_place():
    progress = {"type": "Progressing", "reason": "ProgressDeadlineExceeded"}
    deployment = {
        "metadata": {"namespace": "shop", "name": "api"},
        "spec": {"template": template("v3")},
        "status": {"conditions": [progress]},
    }
    sets = [replica_set("v3", 9, 11), replica_set("v1", 1, 10, "8"), replica_set("v2", 5, 9)]
    revisions = history(deployment, sets, [], at(12))
    assert [(r.number, r.version, r.time) for r in revisions] == [
        (11, "v3", at(9)),
        (10, "v1", None),
        (9, "v2", at(5)),
        (8, "v1", at(1)),
    ]
    assert [revision.status for revision in revisions[:3]] == [
        "failed",
        "superseded",
        "rolled back",
    ]
    assert history(deployment, sets, [], at(2))[-1].status == ""
    windows = [(2, 4), (6, 7), (10, 11)]
    assert [revisions[1].may_lie_within(at(a), at(b)) for a, b in windows] == [False, True, False]
