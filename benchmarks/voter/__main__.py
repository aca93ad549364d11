"""Measure the patch voter as the paper does, and write the plots."""

import argparse
from pathlib import Path

from benchmarks.voter import articulated, faces, heads, shipped
from benchmarks.voter.report import Report

EXPERIMENTS = {experiment.__name__: experiment for experiment in (
    faces.bioid, faces.bioid_size, faces.bioid_people, heads.pointing, heads.pointing_people, articulated.shift,
    articulated.two_people, shipped.shipped)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.voter", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS), metavar="NAME",
                        help=f"Some of {', '.join(EXPERIMENTS)}.")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--out", type=Path, default=Path("out/voter"), help="Where the plots go.")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        EXPERIMENTS[name](Report(arguments.shared / "data", arguments.out))


if __name__ == "__main__":
    main()
