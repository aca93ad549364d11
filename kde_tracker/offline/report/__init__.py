"""One self-contained page about a trial, with its figures and events as tables beside it."""

import io
import math
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
from matplotlib.figure import Figure as Chart

from kde_tracker.archive import replacing
from kde_tracker.arrays import Image
from kde_tracker.errors import InputError
from kde_tracker.io.exports.guards import refuse_results
from kde_tracker.io.outputs import check_outputs
from kde_tracker.io.tables import open_table, write_table
from kde_tracker.io.tracks import choose_tracks, read_result
from kde_tracker.io.upright import rotation_for, turned
from kde_tracker.offline.analysis import LIMB_ANGLES, TRUNK_ANGLES, Analysis, Figure, seconds_in_view
from kde_tracker.offline.gait import LEAST_FPS
from kde_tracker.offline.report import charts, key_frames
from kde_tracker.offline.verdict import Verdict, verdict_on

MOST_PEOPLE = 6  # on one page, unless they are asked for
MOST_ROWS = 200  # of steps or repetitions on the page
DECIMALS = {"m": 3, "m/s": 2, "s": 2, "steps/min": 1, "%": 1, "deg": 0, "": 0}


def report_result(result: str | Path, out: str | Path, *, people: Sequence[int] = (), video: str | Path | None = None,
                  overlay: str | Path | None = None, start: float | None = None, up: str | None = None,
                  calibration: str | Path | None = None) -> list[Path]:
    """Write the page `out` about the file `result`, and two tables named after it. Returns the three.

    The key frames come from a lone camera's `video`, or from the `overlay` of a run that began at `start` seconds; or
    else they are stick figures.
    `people` are ids, by default those who were there longest. `up` and `calibration` are as for `export_result`.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write a report to {out}; end its name in .html")
    if video is not None and overlay is not None:
        raise InputError("both --video and --overlay give the key frames; leave out one of them")
    if start is not None and overlay is None:
        raise InputError("--start says where an --overlay begins, and would have no effect without one; leave it out")
    written = [out, *(out.with_name(f"{out.stem}_{table}.csv") for table in ("figures", "events"))]
    check_outputs(written, [result, *filter(None, [video, overlay, calibration])])
    refuse_results(written)
    everybody = read_result(result)
    tracks = sorted(choose_tracks(result, people) if people else everybody, key=seconds_in_view, reverse=True)
    shown = tracks if people else tracks[:MOST_PEOPLE]
    analyses = []
    if shown:
        rotation = rotation_for(result, everybody, up, calibration)
        analyses = [Analysis(turned(track, rotation)) for track in shown]
    verdicts = [verdict_on([track]) for track in shown]
    moments = [moment for pair in zip(analyses, verdicts, strict=True) for moment in key_frames.key_moments(*pair)]
    pictures = (key_frames.from_overlay(overlay, moments, everybody, start or 0) if overlay is not None and moments else
                key_frames.from_footage(video, moments, result) if video is not None and moments else
                key_frames.sketches(moments))
    frames = list(zip(moments, pictures, strict=True))
    with open_table(result, required=("frame", "person")) as table:
        has_doubts = "doubt" in table.columns
    page = _template().render(
        name=Path(result).name, verdict=verdicts[0] if verdicts else Verdict("nobody"), has_doubts=has_doubts,
        left_out=[track.id for track in tracks[len(shown):]], tables=[path.name for path in written[1:]],
        people=[_section(analysis, verdict, frames) for analysis, verdict in zip(analyses, verdicts, strict=True)])
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    write_table(written[1], ["person", "figure", "side", "unit", "value", "sd", "n"],
                ([analysis.track.id, *figure] for analysis in analyses for figure in analysis.figures))
    write_table(written[2], ["person", "time", "event", "side", "step_length_m"],
                ([analysis.track.id, *event] for analysis in analyses for event in analysis.events()))
    return written


def _section(analysis: Analysis, verdict: Verdict, frames: Sequence[tuple[key_frames.Moment, Image]]) -> dict[str, Any]:
    """What the page shows of one person."""
    cycles, frames = charts.gait_cycles(analysis), [frame for frame in frames if frame[0].track is analysis.track]
    height, width = frames[0][1].shape[:2]
    return {"analysis": analysis, "track": analysis.track, "verdict": verdict,
            "figures": {(figure.name, figure.side): figure for figure in analysis.figures},
            "frames": [(moment, _jpeg(picture)) for moment, picture in frames], "tall": height > width,
            "angles": _png(charts.angles_over_time(analysis, verdict)), "cycles": cycles and _png(cycles)}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True,
                                     undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": _number, "shown": _shown, "words": lambda name: name.replace("_", " ")}
    return environment.get_template("page.html", globals={"limb_angles": LIMB_ANGLES, "trunk_angles": TRUNK_ANGLES,
                                                          "most_rows": MOST_ROWS, "least_fps": LEAST_FPS})


def _number(value: float, unit: str = "") -> str:
    if not math.isfinite(value):
        return "\N{EN DASH}"
    return f"{round(value, DECIMALS[unit]) + 0.0:.{DECIMALS[unit]}f}".replace("-", "\N{MINUS SIGN}")


def _shown(figure: Figure | None) -> str:
    if figure is None:
        return _number(math.nan)
    return _number(figure.value, figure.unit) + f" ± {_number(figure.sd, figure.unit)}" * math.isfinite(figure.sd)


def _png(chart: Chart) -> str:
    """Not SVG, whose size would grow with the trial's length."""
    file = io.BytesIO()
    chart.savefig(file, format="png", dpi=120)
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()


def _jpeg(picture: Image) -> str:
    return "data:image/jpeg;base64," + b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
