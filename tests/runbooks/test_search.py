import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.analysis.runbook_pages import read_runbook, topics
from copilot.backends import markdown
from copilot.backends.catalogue import Catalogue
from copilot.backends.markdown import MarkdownRunbooks, RunbookLibrary
from copilot.backends.sources import Sources
from copilot.errors import UsageError
from copilot.records import Service, User, to_json
from copilot.tools.budget import RESULT_TOKENS, count_tokens
from copilot.tools.definition import Context
from copilot.tools.runbooks import RunbookQuery, search_runbooks

pytestmark = pytest.mark.anyio

RESTART = "```sh\n# Not a heading\n\nkubectl -n $NS rollout restart deploy/$APP\n```"
PAGES = {
    "k8s/KubePodCrashLooping.md": "---\ntitle: Crash loop\ntags: [backoff]\n---\n"
    "# KubePodCrashLooping\n\n## Meaning\n\nThe app dies at start.\n\n"
    f"## Mitigation\n\n{RESTART}\n",
    "disk.MD": "Disk full\n=========\n\nThe filesystem has no space left.\n\nRun `df -h`.\n",
    "handbook.md": "# Handbook\n\n## Kafka consumer lag\n\n### Symptoms\n\nOffsets fall behind.\n\n"
    "### Fix\n\nRun `kafkactl scale`.\n\n## Expired certificate\n\n### Symptoms\n\n"
    "Handshakes fail.\n\n### Fix\n\nRun `cmctl renew`.\n",
    "cache.md": "# Cache\n\n## How it looks\n\nEvictions soar.\n\n"
    "## Growing it\n\nRun `cachectl grow`.",
}


def write(folder, pages):
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def library(pages):
    return RunbookLibrary("test", lambda: [read_runbook(*page) for page in pages.items()])


async def find(source, query, k=5):
    return await source.search(query, None, k, lambda _: True)


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("pods keep crashing", "k8s/KubePodCrashLooping.md#kubepodcrashlooping"),
        ("kubepodcrashlooping", "k8s/KubePodCrashLooping.md#kubepodcrashlooping"),
        ("kafka in staging tonight", "handbook.md#kafka-consumer-lag"),
        ("backoff", "k8s/KubePodCrashLooping.md#kubepodcrashlooping"),
        ("file system", "disk.MD#disk-full"),
        ("write /data/a81f: no space left on device req=77ab12", "disk.MD#disk-full"),
        ("cert handshake failure", "handbook.md#expired-certificate"),
    ],
)
async def test_a_query_finds_its_topic(tmp_path, query, source):
    assert (await find(MarkdownRunbooks(write(tmp_path, PAGES)), query))[0].source == source


async def test_a_hit_on_a_symptom_carries_the_steps_of_its_own_topic_only():
    assert RESTART in (await find(library(PAGES), "app dies"))[0].text
    assert "cachectl grow" in (await find(library(PAGES), "evictions"))[0].text
    [hit] = await find(library(PAGES), "offsets behind")
    assert hit.title_path == "Handbook > Kafka consumer lag"
    assert "kafkactl scale" in hit.text
    assert "cmctl" not in hit.text


async def test_a_flat_page_keeps_each_fix_with_the_heading_before_it():
    flat = PAGES["handbook.md"].replace("###", "##")
    [hit] = await find(library({"flat.md": flat}), "handshakes")
    assert hit.source == "flat.md#expired-certificate"
    assert "cmctl renew" in hit.text


async def test_a_side_topic_gets_the_mitigation_of_its_page():
    page = (
        "# EDI\n\n## Known noise\n\nIt logs `bad header`.\n\n## Mitigation\n\nRun `edictl replay`."
    )
    [hit] = await find(library({"edi.md": page}), "noise")
    assert "edictl replay" in hit.text


@pytest.mark.parametrize("query", ["chocolate cake recipe", "the", "?!", "start a bakery in Paris"])
async def test_an_unrelated_query_finds_nothing(query):
    assert await find(library(PAGES), query) == []


async def test_long_pages_give_k_hits_that_fit_with_whole_commands():
    filler = "\n\n".join(f"Paragraph {n} tells the history of this system." for n in range(300))
    page = f"# Lag\n\n## Background\n\n{filler}\n\n## Mitigation\n\nFor replica lag:\n\n{RESTART}"
    hits = await find(library({f"{n}.md": page for n in range(12)}), "replica lag", k=10)
    assert len(hits) == 10
    assert all(RESTART in hit.text for hit in hits)
    assert count_tokens(to_json([vars(hit) for hit in hits])) < RESULT_TOKENS


async def test_files_saved_on_windows_give_the_same_hits(tmp_path):
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in PAGES.items()}
    folder = MarkdownRunbooks(write(tmp_path, windows))
    for query in ("crash", "disk", "kafka"):
        assert await find(folder, query) == await find(library(PAGES), query) != []


@pytest.mark.parametrize(
    "front",
    [
        "---\nservices: [a, 'b c']\n---",
        "---\nService:\n  - a\n  - b c  # both\ntags:\n  - x\n---",
        '+++\nservices = ["a", "b c"]\n+++',
    ],
)
def test_front_matter_names_the_services(front):
    assert read_runbook("x.md", f"{front}\n# X").services == ("a", "b c")


async def test_the_cache_is_private_holds_no_text_and_is_never_stale(tmp_path):
    folder = write(tmp_path / "docs", PAGES)

    async def search(query):
        told = []
        (source := MarkdownRunbooks(folder, tmp_path / "cache")).load(told.append)
        return [hit.source for hit in await find(source, query)], bool(told)

    assert await search("kafka") == (["handbook.md#kafka-consumer-lag"], True)
    assert await search("kafka") == (["handbook.md#kafka-consumer-lag"], False)
    [file] = (tmp_path / "cache").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"kafka" not in file.read_bytes()

    before = (folder / "handbook.md").stat()
    write(folder, {"handbook.md": PAGES["handbook.md"].replace("Kafka", "Redis")})
    os.utime(folder / "handbook.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await search("redis") == (["handbook.md#redis-consumer-lag"], True)
    file.write_bytes(file.read_bytes()[:-9])
    assert await search("redis") == (["handbook.md#redis-consumer-lag"], True)


async def test_search_works_where_no_cache_can_be_written(tmp_path):
    folder = write(tmp_path, PAGES)
    assert await find(MarkdownRunbooks(folder, folder / "cache.md" / "x"), "kafka")


async def test_hidden_folders_and_links_to_other_files_are_not_read(tmp_path):
    write(tmp_path, {"id_rsa": "zebra", "docs/.git/a.md": "zebra", "docs/empty.md": ""})
    (tmp_path / "docs" / "key.md").symlink_to(tmp_path / "id_rsa")
    (tmp_path / "docs" / "loop").symlink_to(tmp_path / "docs")
    assert await find(MarkdownRunbooks(tmp_path / "docs"), "zebra") == []


def test_a_folder_that_cannot_serve_is_one_clear_line(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="missing: No such file"):
        MarkdownRunbooks(tmp_path / "missing").load(print)
    with pytest.raises(UsageError, match="no runbooks"):
        MarkdownRunbooks(tmp_path).load(print)
    monkeypatch.setattr(markdown, "MAX_BYTES", 10)
    with pytest.raises(UsageError, match="MB of runbooks"):
        MarkdownRunbooks(write(tmp_path, PAGES)).load(print)


LINES = ["# A", "## Fix", "### B", "#", "```", "~~~", "---", "===", "", "text", "  - x", "x" * 2000]


@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_topics_hold_every_line_once(lines):
    kept = [
        line for topic in topics("\n".join(lines)) for s in topic for line in s.text.split("\n")
    ]
    assert sorted(filter(None, kept)) == sorted(filter(None, lines))


async def ask(user, **args):
    pages = {
        "a.md": "---\nservice: Orders-API\n---\n# Timeouts\nOn a timeout, see orders or BillingDB.",
        "b.md": "---\nservice: billing-db\n---\n# Timeouts\nA timeout of the ledger.",
        "billing-db/c.md": "# Timeouts\nA timeout of the vault.",
        "d.md": "# Timeouts\nAny timeout of orders-api or billing_db.",
    }
    catalogue = Catalogue(map(Service, ["orders-api", "orders", "billing-db"]))
    context = Context(Sources(catalogue, runbooks=library(pages)))
    finding = await search_runbooks(user, RunbookQuery(**args), context)
    return {hit["source"].split("#")[0]: hit["text"] for hit in finding.data["results"]}


async def test_a_service_puts_its_own_runbooks_first_and_drops_those_of_others():
    found = await ask(User("sam"), query="timeout", service="orders-api")
    assert next(iter(found)) == "a.md"
    assert "d.md" in found
    assert "b.md" not in found


async def test_a_scoped_user_learns_nothing_of_other_services():
    kim = User("kim", services=frozenset({"orders-api"}))
    found = await ask(kim, query="timeout")
    assert found.keys() == {"a.md", "d.md"}
    assert found["a.md"].endswith("see [another service] or [another service].")
    assert found["d.md"].endswith("of orders-api or [another service].")
    assert await ask(kim, query="billing-db") == await ask(kim, query="ledger") == {}


def test_a_folded_title_is_read():
    page = "---\ntitle: >-\n  Restart the\n  mailer\nservice: mail\n---\nDo it.\n"
    assert read_runbook("a.md", page).title == "Restart the mailer"
