"""Exports for OpenSim's Rajagopal model: its coordinates, and surface markers with the files that use them."""

import logging
import re
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.body.surface import Body
from kde_tracker.io.exports.markers import MARKER_NAMES, marker_paths
from kde_tracker.io.exports.opensim import setups
from kde_tracker.io.exports.opensim.inverse import coordinates_for
from kde_tracker.io.exports.opensim.model import AT, COORDINATES, LOCKED, SIDES, ScaledModel
from kde_tracker.io.exports.trc import even_times, write_trc
from kde_tracker.io.tracks import Track

log = logging.getLogger(__name__)

GENERIC_MODEL = "Rajagopal2016.osim"
FILE_UNITS = np.where(np.arange(len(COORDINATES)) < 3, 1, 180 / np.pi)  # metres stay, radians become degrees
# The published model's limits that ordinary movements pass, in metres and degrees.
_LIMITS = {"pelvis_tx": (-5, 5), "pelvis_tz": (-3, 3), "pelvis_tilt": (-90, 90), "pelvis_list": (-90, 90),
           "pelvis_rotation": (-90, 90), "hip_flexion": (-30, 120), "hip_adduction": (-50, 30),
           "hip_rotation": (-40, 40), "knee_angle": (-3, 120), "ankle_angle": (-40, 30), "arm_flex": (-90, 90),
           "arm_add": (-120, 90), "arm_rot": (-90, 90)}


def write_mot(path: Path, track: Track, body: Body) -> None:
    """Every coordinate of the model at an even rate, in degrees and metres. Frames in a gap are left out."""
    coordinates = coordinates_for(ScaledModel(body), track.motion(), marker_paths(track, body))
    (times, in_gap), knees = even_times(track), [f"knee_angle{ending}" for ending, _, _ in SIDES]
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
    endings = ["markers.xml", "scale.xml", "ik.xml", *["generic.osim"] * with_model]
    return [trc.with_name(f"{trc.stem}_{ending}") for ending in endings]


def write_marker_trial(path: Path, track: Track, body: Body, generic: str | Path | None, mass: float | None) -> None:
    """A TRC file of surface markers, and its `companions`. `generic` is the unscaled model's file; `mass` is in kg."""
    copy = None if generic is None else setups.unclamped(generic)
    model, markers = ScaledModel(body), marker_paths(track, body)
    marker_file, scale_file, ik_file, model_file = companions(path, with_model=True)
    name, scaled, times = re.sub(r"[^\w-]", "_", path.stem), f"{path.stem}_scaled.osim", even_times(track)[0]
    write_trc(path, track, MARKER_NAMES, markers)
    setups.write_xml(marker_file, setups.marker_set(model))
    setups.write_xml(scale_file, setups.scale_setup(model, name, mass, model_file.name if generic else GENERIC_MODEL,
                                                    marker_file.name, scaled))
    setups.write_xml(ik_file, setups.inverse_kinematics_setup(name, times[[0, -1]], scaled, path.name,
                                                              f"{path.stem}_ik.mot"))
    if copy is not None:
        setups.write_xml(model_file, copy)
        return
    log.info("%s expects %s beside it; --model names another place", scale_file, GENERIC_MODEL)
    if beyond := _beyond_limits(coordinates_for(model, track.motion(), markers)):
        log.warning("the published model's limits would hold back %s in inverse kinematics; give its file with "
                    "--model, which writes a copy without them", ", ".join(beyond))


def _beyond_limits(coordinates: Array) -> list[str]:
    return [name for name, values in zip(COORDINATES, (coordinates * FILE_UNITS).T, strict=True)
            for low, high in [_LIMITS.get(re.sub("_[lr]$", "", name), (-np.inf, np.inf))]
            if values.min() < low or values.max() > high]
