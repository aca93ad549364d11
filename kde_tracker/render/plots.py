"""Joint angles over time, with their confidence."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kde_tracker.archive import replacing
from kde_tracker.body import skeleton
from kde_tracker.errors import InputError
from kde_tracker.io.tracks import Track, choose_tracks, paths_for

SUFFIXES = (".png", ".svg", ".pdf")
MAIN_ANGLES = ("hip_flexion", "knee_flexion", "ankle_flexion", "hip_abduction", "shoulder_elevation", "elbow_flexion")
COLOURS = {"left": "#e07b00", "right": "#1f77b4", "": "#444444"}  # the overlay's sides
DEVIATIONS = 2  # half the band's width
_ANGLES = skeleton.STATE_NAMES[3:]


def plot_result(result: str | Path, out: str | Path, *, people: Sequence[int] = (), angles: Sequence[str] = ()
                ) -> list[Path]:
    """Draw `plot_angles` for these `people` of the file `result`, by default all, and return the files written."""
    if Path(out).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write a plot to {out}; end its name in one of {', '.join(SUFFIXES)}")
    tracks = choose_tracks(result, people)
    paths = paths_for(tracks, Path(out), result)
    for path, track in zip(paths, tracks, strict=True):
        with replacing(path) as draft:
            plot_angles(track, angles).savefig(draft, dpi=120)
    return paths


def plot_angles(track: Track, angles: Sequence[str] = ()) -> Figure:
    """A panel per angle, with both sides in it. `angles` are names, parts of names, or "all"."""
    panels: dict[str, list[str]] = {}
    for name in _matching(angles or MAIN_ANGLES):
        panels.setdefault(name.removeprefix("left_").removeprefix("right_"), []).append(name)
    columns = 1 if len(panels) < 4 else 2 if len(panels) < 11 else 3
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(4 + 4 * columns, 0.8 + 2.2 * rows), layout="constrained")
    figure.suptitle(f"Person {track.id}. Bands: ±{DEVIATIONS} standard deviations. Dotted: inferred, not seen.",
                    x=0.01, horizontalalignment="left")
    for i, (title, names) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, i + 1, sharex=figure.axes[0] if i else None)
        for name in names:
            _draw(axes, track, name)
        meaning = next((f" (positive {angle.positive})" for angle in skeleton.ANGLES if angle.name == names[0]), "")
        axes.set_title(title + meaning, fontsize=10, loc="left")
        axes.set(ylabel="degrees", xlabel="time (s)" if i >= len(panels) - columns else "", xmargin=0)
        axes.grid(alpha=0.3)
    sides = {str(line.get_label()): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    if sides:
        figure.legend(handles=list(sides.values()), loc="upper right", ncol=2, frameon=False, borderaxespad=0)
    return figure


def _matching(parts: Sequence[str]) -> list[str]:
    names = []
    for part in (part for entry in parts for part in entry.split(",") if part):
        matches = [name for name in _ANGLES if part == "all" or part.removesuffix("_deg") in name]
        if not matches:
            raise InputError(f"no angle's name contains '{part}'; the angles are {', '.join(_ANGLES)}")
        names += matches
    return list(dict.fromkeys(names))


def _draw(axes: Axes, track: Track, name: str) -> None:
    index = skeleton.STATE_NAMES.index(name)
    side = name.split("_")[0] if name.split("_")[0] in COLOURS else ""
    seen = track.seen[:, _joint_showing(name)]
    angle, deviation = np.degrees([track.states[:, index], track.deviations[:, index]])
    series = np.stack([track.times - track.time_origin, angle, deviation, seen])
    times, angle, deviation, seen = np.insert(series, [rows.start for rows in track.stretches[1:]], np.nan, axis=1)
    axes.plot(times, angle, ":", color=COLOURS[side], linewidth=1)
    axes.plot(times, np.where(seen == 1, angle, np.nan), color=COLOURS[side], linewidth=1.3, label=side)
    # A few very unsure frames must not flatten the curve, so the band counts for the limits only at its usual width.
    usual = DEVIATIONS * np.minimum(deviation, np.nanpercentile(deviation, 80))
    axes.update_datalim([(times[0], np.nanmin(angle - usual)), (times[0], np.nanmax(angle + usual))])
    limits = axes.dataLim.frozen()
    axes.fill_between(times, angle - DEVIATIONS * deviation, angle + DEVIATIONS * deviation, color=COLOURS[side],
                      alpha=0.2, linewidth=0)
    axes.dataLim.set(limits)


def _joint_showing(name: str) -> int:
    """The joint at the far end of the bone that this angle turns: if it is hidden, the angle is inferred."""
    bone = next((i for i, bone in enumerate(skeleton.BONES) if any(angle.name == name for angle in bone.angles)), 0)
    beyond = (skeleton.PARENTS[skeleton.JOINT_BONES] == bone) | (
        (bone == skeleton.JOINT_BONES) & skeleton.TYPICAL_JOINT_OFFSETS.any(axis=1))
    return int(np.argmax(beyond)) if bone else 0
