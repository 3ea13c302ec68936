"""Groups a file's lines with drain3 0.9.11 at its defaults. The log benchmarks run this.

python benchmarks/log_peer.py FILE [--annotate]
"""

import sys
from pathlib import Path

from drain3.drain import Drain


def main() -> None:
    drain, annotate = Drain(), "--annotate" in sys.argv[2:]
    with Path(sys.argv[1]).open(encoding="utf-8", errors="replace", newline="\n") as lines:
        for line in lines:
            cluster, _ = drain.add_log_message(line)
            if annotate:
                print(cluster.cluster_id)
    if not annotate:
        print(len(drain.clusters), "clusters")


if __name__ == "__main__":
    main()
