"""Single photographs, through `PersonFinder`: python -m benchmarks.photographs

A joint is right within a fifth of the distance from the left shoulder to the right hip (PCK@0.2). `first` takes each
photograph's strongest hypothesis, and `best` the best of its first five.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from benchmarks.cases import SCORED, print_table
from benchmarks.score_clips import pixels
from kde_tracker import Camera
from kde_tracker.io.images import read_image
from kde_tracker.voting.learned import PersonFinder


def score(folder: Path, finder: PersonFinder, every: int = 1) -> dict[str, float]:
    """Of every so-manieth photograph that the table in `folder` labels."""
    with next(folder.glob("*.csv")).open(newline="", encoding="utf-8") as file:
        labels = list(csv.DictReader(file))[::every]
    rows = []
    for label in labels:
        image, true = read_image(folder / label["file"]), pixels(label)
        sightings = finder.find(image, Camera.uncalibrated("", (image.shape[1], image.shape[0])))
        shares = [np.mean(np.linalg.norm(rival.pixels[SCORED] - true, axis=1) < 0.2 * np.linalg.norm(true[0] - true[9]))
                  for sighting in sightings for rival in sighting.hypotheses][:5] or [0.0]
        rows.append((bool(sightings), shares[0], max(shares)))
    return dict(zip(("found", "first", "best"), np.mean(rows, axis=0).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    figures = score(parser.parse_args().data / "data" / "lsp", PersonFinder())
    print_table(list(figures), [[f"{value:.3f}" for value in figures.values()]])


if __name__ == "__main__":
    main()
