"""Rows on the terminal and plots in a folder."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Report(NamedTuple):
    data: Path  # the folder that holds bioid/, pointing04/, rendered/ and real/
    folder: Path  # for pictures

    def row(self, experiment: str, ours: str, paper: str = "") -> None:
        print(f"{experiment}: {ours}" + f"  (paper: {paper})" * bool(paper), flush=True)

    def plot(self, name: str, across: str, up: str, steps: Sequence[float], curves: Mapping[str, Any]) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 4), layout="constrained")
        axes = figure.subplots()
        for label, curve in curves.items():
            axes.plot(steps, curve, "o-", label=label)
        axes.set(xlabel=across, ylabel=up, ylim=0)
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(self.folder / f"{name}.png", dpi=110)


def timed(work: Callable[[Any], Any], inputs: Sequence[Any]) -> str:
    """The mean wall-clock and processor time per input, after one call to warm up."""
    work(inputs[0])
    began = np.array([time.perf_counter(), time.process_time()])
    for one in inputs:
        work(one)
    wall, processor = 1e3 * ([time.perf_counter(), time.process_time()] - began) / len(inputs)
    return f"{wall:.1f} ms ({processor:.1f} ms of processor time)"
