"""Score one camera's results in the image, against the labels of a clip.

A joint is right within 15 cm of its label, across the line of sight. `poses` is the share of labelled frames in which
every labelled joint is right, and `joints` the share of joints that are. `seen` is the share of labelled joints that
are marked as seen, and `seen_wrong` the share that are marked so and are wrong. `extra` counts results per frame beyond
the number of people in the clip.
"""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.score import JOINTS
from kde_tracker.arrays import Array

RIGHT_M = 0.15
Rows = dict[int, list[dict[str, str]]]


def read(path: Path) -> Rows:
    """By frame."""
    frames: Rows = {}
    with open(path, newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            frames.setdefault(int(row["frame"]), []).append(row)
    return frames


def pixels(row: Mapping[str, str]) -> Array:
    return np.array([[float(row[f"{joint}_{axis}"] or "nan") for axis in "uv"] for joint in JOINTS])


def score(labels: Rows, result: Rows, frames: int, people: int | None) -> dict[str, float]:
    """`people` is the most in view, or None for a crowd."""
    right, seen, whole = [], [], []
    for frame, (label,) in labels.items():
        true = pixels(label)
        known = np.isfinite(true[:, 0])
        found = [(np.linalg.norm(pixels(row) - true, axis=1)[known] < RIGHT_M * float(label["pixels_per_m"]),
                  np.array([row[f"{joint}_seen"] == "1" for joint in JOINTS])[known]) for row in result.get(frame, [])]
        nobody = np.zeros(known.sum(), bool)
        near, claimed = max(found, key=lambda person: person[0].sum(), default=(nobody, nobody))
        right += list(near)
        seen += list(claimed)
        whole.append(near.all())
    figures = {"poses": np.mean(whole), "joints": np.mean(right), "seen": np.mean(seen),
               "seen_wrong": np.mean(np.greater(seen, right))} if labels else {}
    if people is not None:
        figures["extra"] = sum(max(len(rows) - people, 0) for rows in result.values()) / frames
    return {name: float(value) for name, value in figures.items()}
