"""Grouping accuracy of `copilot logs --annotate` and of drain3, on Loghub's whole raw lines.

    python benchmarks/log_accuracy.py FOLDER --peer-python PYTHON_WITH_DRAIN3

FOLDER holds X.log and X.labels for each system; line N of X.labels names the true template of
line N. A line is right if its group holds exactly the lines of its true group.
"""

import argparse
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path


def accuracy(found: list[bytes], truth: list[bytes]) -> float:
    found_sizes, true_sizes = Counter(found), Counter(truth)
    pairs = Counter(zip(found, truth, strict=True))
    right = sum(size for (a, b), size in pairs.items() if size == found_sizes[a] == true_sizes[b])
    return right / len(truth)


def groups(*command: str | Path) -> list[bytes]:
    output = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    return [line.split(b"\t")[0] for line in output.stdout.split(b"\n")[:-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", default=sys.executable, help="has drain3==0.9.11")
    options = parser.parse_args()
    copilot = Path(sys.executable).with_name("copilot")
    peer = Path(__file__).with_name("log_peer.py")
    print("| System | copilot | drain3 |\n|---|---|---|")
    scores = []
    for labels in sorted(options.folder.glob("*.labels")):
        log, truth = labels.with_suffix(".log"), labels.read_bytes().splitlines()
        ours = accuracy(groups(copilot, "logs", "--logs", log, "--annotate", "--no-stdin"), truth)
        theirs = accuracy(groups(options.peer_python, peer, log, "--annotate"), truth)
        scores.append((ours, theirs))
        print(f"| {log.stem} | {ours:.3f} | {theirs:.3f} |")
    means = (statistics.mean(column) for column in zip(*scores, strict=True))
    print("| Mean | {:.3f} | {:.3f} |".format(*means))


if __name__ == "__main__":
    main()
