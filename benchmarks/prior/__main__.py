"""Print the table of docs/prior.md: python -m benchmarks.prior [--shared ../shared] [--only NAME...]"""

import argparse
from pathlib import Path

from benchmarks.prior import offline, tracking
from benchmarks.prior.data import Data

EXPERIMENTS = {experiment.__name__: experiment for experiment in (
    offline.helix, offline.synthesis, tracking.boxes, tracking.one_view, tracking.worth, tracking.blackout,
    offline.prediction, offline.sublinear, offline.cost)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    arguments = parser.parse_args()
    data = Data(arguments.shared / "data")
    print("| Experiment | Paper | Ours |\n| --- | --- | --- |")
    for name in arguments.only:
        for row in EXPERIMENTS[name](data):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
