"""Times every command, as a whole process, on the demo and on 10 and 100 copies of it.

    python -m benchmarks.scale

A copy has its own services, metrics, log lines, deploys and runbooks, and ten stored sessions.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from copilot.bundle import bundled
from copilot.store import sessions
from copilot.store.database import Store

SIZES = (1, 10, 100)
ON_DATA = (
    ["why is booking-api failing?"],
    ["triage"],
    ["health"],
    ["health", "booking-api"],
    ["logs", "booking-api"],
    ["deploys", "booking-api"],
    ["runbooks", "connection pool exhausted"],
    ["services"],
)
ON_STORE = (["sessions"], ["export"], ["audit"], ["tickets", "list"])


def multiply(folder: Path, copies: int) -> None:
    demo = bundled("fixtures")
    catalogue = json.loads((demo / "services.json").read_text())
    names = re.compile("|".join(re.escape(s["name"]) for s in catalogue["services"]))

    def copied(text: str) -> list[str]:
        return [names.sub(rf"\g<0>-{n}" if n else r"\g<0>", text) for n in range(copies)]

    def rows(text: str) -> list[dict]:
        return [row for copy in copied(text) for row in json.loads(copy)]

    services = rows(json.dumps(catalogue["services"]))
    (folder / "services.json").write_text(json.dumps(catalogue | {"services": services}))
    (folder / "logs.jsonl").write_text("".join(copied((demo / "logs.jsonl").read_text())))
    for name in ("metrics.json", "deploys.json", "runbooks.json"):
        found = rows((demo / name).read_text())
        for number, row in enumerate(found):
            row |= {"path": f"{number}/{row['path']}"} if "path" in row else {}
        (folder / name).write_text(json.dumps(found))


def fill_store(folder: Path, count: int) -> None:
    with closing(Store(folder / "incident-copilot/store.db")) as store:
        state = sessions.load(store, None).state
        for _ in range(count):
            sessions.save(store, sessions.Session(sessions.new_id(), False, True, state), "copy", 1)


def measure(words: list[str], folder: Path) -> str:
    """The best of three, and the most memory."""
    env = {k: v for k, v in os.environ.items() if not re.search("API_KEY|DONTWRITEBYTECODE", k)}
    env |= {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "STATE", "CACHE")}
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        command, null = [sys.executable, "-m", "copilot", *words], subprocess.DEVNULL
        process = subprocess.Popen(command, env=env, stdin=null, stdout=null)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{words} exited with {process.returncode}")
        runs.append(time.perf_counter() - started)
    return f"{min(runs):.2f} s, {usage.ru_maxrss // 1024} MB"


def main() -> None:
    table: dict[str, list[str]] = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # In a child, or this process's memory would count as each command's.
            subprocess.run([sys.executable, "-m", __spec__.name, name, str(size)], check=True)
            for words in ON_DATA:
                result = measure([*words, "--fixtures", name], folder)
                table.setdefault(" ".join(words), []).append(result)
            fill_store(folder, 10 * size)
            for words in ON_STORE:
                table.setdefault(" ".join(words), []).append(measure(words, folder))
    print(f"| Command | {' | '.join(f'{size}x' for size in SIZES)} |\n|---|---|---|---|")
    for command, results in table.items():
        print(f"| `{command}` | {' | '.join(results)} |")


if __name__ == "__main__":
    multiply(Path(sys.argv[1]), int(sys.argv[2])) if sys.argv[1:] else main()
