"""Against real git."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from copilot.errors import BackendError

pytestmark = pytest.mark.anyio

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")

    def git(hours_ago, *words):
        date = (NOW - timedelta(hours=hours_ago)).isoformat()
        environ = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        identity = ["-c", "user.name=Zoë", "-c", "user.email=zoe@example.test"]
        subprocess.run(
            ["git", *identity, *words], cwd=folder, env=environ, check=True, capture_output=True
        )

    def commit(hours_ago, directory, subject):
        (folder / directory).mkdir(exist_ok=True)
        (folder / directory / "file").write_text(subject)
        git(hours_ago, "add", directory)
        git(hours_ago, "commit", "-m", subject)

    git(0, "init", "--initial-branch=main")
    commit(90, "api", "Start")
    git(90, "tag", "v1.0.0")
    git(80, "switch", "-c", "feature")
    commit(80, "api", "Old work")
    git(80, "switch", "main")
    commit(5, "web", "Restyle")
    git(5, "tag", "web/v7")
    git(5, "tag", "web-admin-v1")
    git(2, "merge", "--no-ff", "-m", "Merge old work", "feature")
    git(1, "tag", "-a", "v1.1.0", "-m", "Pool | size\n\nDetails")
    commit(-3, "api", "From the future")
    git(-3, "tag", "v2.0.0")
    return str(folder)


@pytest.fixture
def deploys(configure, clone):
    async def deploys(service, services=(), **table):
        source = configure(
            deploys={"kind": "git", "path": clone, **table}, services=dict(services)
        ).deploys
        return await source.deploys(service, NOW - timedelta(hours=24), NOW)

    return deploys


async def test_a_tag_has_its_own_time_and_message(deploys):
    [deploy] = await deploys("api")
    assert (deploy.version, deploy.author, deploy.summary) == ("v1.1.0", "Zoë", "Pool | size")
    assert (deploy.time, deploy.approximate) == (NOW - timedelta(hours=1), True)


@pytest.mark.parametrize(
    ("service", "table", "expected"),
    [
        ("web", {}, ["Restyle"]),
        ("web", {"tags": "{service}/*"}, ["Restyle"]),
        ("api", {"tags": "v1.0*"}, []),
        ("api", {"branch": "main"}, ["Merge old work", "Restyle"]),
        ("api", {"branch": "main", "directory": "{service}"}, ["Merge old work"]),
        ("site", {"tags": "{service}/*", "services": {"site": {"deploys": "web"}}}, ["Restyle"]),
        (
            "site",
            {
                "tags": "v*",
                "services": {"site": {"deploys": {"branch": "main", "directory": "web"}}},
            },
            ["Restyle"],
        ),
    ],
)
async def test_what_counts_as_a_deploy(deploys, service, table, expected):
    assert [deploy.summary for deploy in await deploys(service, **table)] == expected


@pytest.mark.parametrize(
    ("service", "table", "cause"),
    [
        ("api", {"tags": "release-*"}, "no tag like"),
        ("*", {"tags": "{service}/*"}, "no tag like"),
        ("api", {"branch": "trunk"}, "trunk"),
        ("--all", {"branch": "{service}"}, "--all"),
        ("ap?", {"branch": "main", "directory": "{service}"}, "check directory"),
        ("api", {"path": "missing"}, "missing"),
        ("../x", {"path": "{service}"}, "name of a folder"),
    ],
)
async def test_a_wrong_name_is_an_error_and_not_no_deploys(deploys, service, table, cause):
    with pytest.raises(BackendError, match=cause):
        await deploys(service, **table)
