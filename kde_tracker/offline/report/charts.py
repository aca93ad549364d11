"""The report's charts, beyond the angles over time."""

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from kde_tracker.offline.analysis import Analysis
from kde_tracker.offline.gait import SIDES
from kde_tracker.offline.verdict import Verdict
from kde_tracker.render.plots import COLOURS, plot_angles

CYCLE_ANGLES = ("hip_flexion", "knee_flexion", "ankle_flexion")
DOUBT_COLOUR = "#c62828"
PERCENTS = np.arange(101)


def angles_over_time(analysis: Analysis, verdict: Verdict) -> Figure:
    """`plot_angles`, with the doubtful spans shaded and a tick at each heel strike and repetition."""
    figure, origin = plot_angles(analysis.track), analysis.track.time_origin
    ticks = [(step.heel_strike, COLOURS[step.side]) for step in analysis.steps] + [
        (one.turn, COLOURS[""]) for exercise in analysis.exercises for one in exercise.repetitions]
    for axes in figure.axes:
        limits, along_time = axes.get_ylim(), axes.get_xaxis_transform()
        axes.broken_barh([(start - origin, end - start) for start, end in verdict.times], (0, 1), color=DOUBT_COLOUR,
                         alpha=0.12, linewidth=0, transform=along_time)
        if ticks:
            times, colours = zip(*ticks, strict=True)
            axes.vlines(times, 0, 0.05, colors=colours, transform=along_time)
        axes.set_ylim(limits)
    return figure


def gait_cycles(analysis: Analysis) -> Figure | None:
    """Each side's mean stride, in a band of one standard deviation between strides. None without a whole stride."""
    strides = {side: np.array([np.linspace(*span, len(PERCENTS)) for bout in analysis.bouts
                               for span in pairwise(step.heel_strike for step in bout.steps if step.side == side)])
               for side in SIDES}
    if not any(map(len, strides.values())):
        return None
    figure, times = Figure(figsize=(12, 3.2), layout="constrained"), analysis.track.times - analysis.track.time_origin
    for axes, angle in zip(figure.subplots(1, len(CYCLE_ANGLES)), CYCLE_ANGLES, strict=True):
        for side in filter(lambda side: len(strides[side]), SIDES):
            curves = np.interp(strides[side], times, analysis.degrees[f"{side}_{angle}"])
            mean, spread = curves.mean(axis=0), curves.std(axis=0)
            axes.plot(PERCENTS, mean, color=COLOURS[side], label=f"{side} (n = {len(curves)})")
            axes.fill_between(PERCENTS, mean - spread, mean + spread, color=COLOURS[side], alpha=0.2, linewidth=0)
        axes.set_title(angle, fontsize=10, loc="left")
        axes.set(xlabel="% of the stride, from heel strike", ylabel="degrees", xmargin=0)
        axes.grid(alpha=0.3)
    figure.axes[0].legend(frameon=False)
    return figure
