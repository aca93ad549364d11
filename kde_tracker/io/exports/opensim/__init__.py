"""Exports for OpenSim's Rajagopal model: its coordinates, and surface markers with the files that use them."""

import logging
import re
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.io.exports.markers import MARKER_NAMES, UPRIGHT, marker_paths, upright_markers
from kde_tracker.io.exports.opensim import setups
from kde_tracker.io.exports.opensim.inverse import coordinates_for
from kde_tracker.io.exports.opensim.model import AT, COORDINATES, LOCKED, SIDES, ScaledModel
from kde_tracker.io.exports.timeline import Timeline
from kde_tracker.io.exports.trc import write_trc
from kde_tracker.io.tracks import Track

log = logging.getLogger(__name__)

GENERIC_MODEL = "Rajagopal2016.osim"
FILE_UNITS = np.where(np.arange(len(COORDINATES)) < 3, 1, 180 / np.pi)  # metres stay, radians become degrees
_STATIC = Timeline(10.0, np.arange(1, 4), np.arange(3) / 10, np.zeros(3, bool))
# The published model's limits that ordinary movements pass, in metres and degrees.
_LIMITS = {"pelvis_tx": (-5, 5), "pelvis_tz": (-3, 3), "pelvis_tilt": (-90, 90), "pelvis_list": (-90, 90),
           "pelvis_rotation": (-90, 90), "hip_flexion": (-30, 120), "hip_adduction": (-50, 30),
           "hip_rotation": (-40, 40), "knee_angle": (-3, 120), "ankle_angle": (-40, 30), "arm_flex": (-90, 90),
           "arm_add": (-120, 90), "arm_rot": (-90, 90)}


def write_mot(path: Path, track: Track, body: Body) -> None:
    """Every coordinate of the model at an even rate, in degrees and metres. Frames in a gap are left out."""
    coordinates = coordinates_for(ScaledModel(body), track.motion(), marker_paths(track, body))
    (_, _, times, in_gap), knees = Timeline.of(track), [f"knee_angle{ending}" for ending, _, _ in SIDES]
    names = ["time", *COORDINATES, *(f"{knee}_beta" for knee in knees), *LOCKED]
    table = np.column_stack([times, coordinates * FILE_UNITS,
                             coordinates[:, [AT[knee] for knee in knees]],  # OpenSim keeps the patellas' in radians
                             np.zeros((len(times), len(LOCKED)))])[~in_gap]
    header = ["Coordinates", "version=1", f"nRows={len(table)}", f"nColumns={len(names)}", "inDegrees=yes",
              "endheader", "\t".join(names)]
    with replacing(path) as draft:
        np.savetxt(draft, table, fmt="%.6f", delimiter="\t", header="\n".join(header), comments="")


def companions(trc: Path, with_model: bool) -> list[Path]:
    """The files that `write_marker_trial` puts beside `trc`."""
    files = setups.Files.beside(trc.name)
    return [trc.with_name(name) for name in (files.static, files.markers, files.scale, files.ik,
                                             *[files.generic] * with_model)]


def write_marker_trial(path: Path, track: Track, body: Body, generic: str | Path | None, mass: float | None) -> None:
    """A TRC file of surface markers, and its `companions`. `generic` is the unscaled model's file; `mass` is in kg."""
    copy = None if generic is None else setups.unclamped(generic)
    files = setups.Files.beside(path.name)
    files = files._replace(generic=GENERIC_MODEL) if copy is None else files
    model, markers, timeline = ScaledModel(body), marker_paths(track, body), Timeline.of(track)
    standing = upright_markers(body) - (0, 0, body.vertices(UPRIGHT)[:, 2].min())
    # Inverse kinematics fails on a frame with no markers.
    write_trc(path, timeline.without_gaps(), MARKER_NAMES, markers[~timeline.in_gap])
    write_trc(path.with_name(files.static), _STATIC, MARKER_NAMES, np.array([standing] * len(_STATIC.times)))
    for name, document in ((files.markers, setups.marker_set(model)),
                           (files.scale, setups.scale_setup(files, model, mass, _STATIC.times)),
                           (files.ik, setups.inverse_kinematics_setup(files, timeline.without_gaps().times))):
        setups.write_xml(path.with_name(name), document)
    if copy is not None:
        setups.write_xml(path.with_name(files.generic), copy)
        return
    log.info("%s expects %s beside it; --model names another place", path.with_name(files.scale), GENERIC_MODEL)
    if beyond := _beyond_limits(coordinates_for(model, track.motion(), markers)):
        log.warning("the published model's limits would hold back %s in inverse kinematics; give its file with "
                    "--model, which writes a copy without them", ", ".join(beyond))


def _beyond_limits(coordinates: Array) -> list[str]:
    return [name for name, values in zip(COORDINATES, (coordinates * FILE_UNITS).T, strict=True)
            for low, high in [_LIMITS.get(re.sub("_[lr]$", "", name), (-np.inf, np.inf))]
            if values.min() < low or values.max() > high]
