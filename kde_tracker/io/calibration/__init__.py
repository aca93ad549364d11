"""Read and write calibrations, and convert between a `Camera` and ROS's CameraInfo."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration.easymocap import LENS_FILE, POSE_FILE, parse_easymocap
from kde_tracker.io.calibration.fields import lens_from_info
from kde_tracker.io.calibration.formats import blaming, parse_qualisys, parse_ros_yaml, parse_toml, yaml_fields
from kde_tracker.io.names import match_names

MAX_FILE_BYTES = 1 << 20
MAX_CAMERAS = 256
MAX_DISTANCE = 100.0  # metres from the world's origin; a room's rig in centimetres is already past this
MIN_RIG_WIDTH = 0.02  # metres
YAML_SUFFIXES = (".yaml", ".yml")


def read_calibration(path: str | Path) -> dict[str, Camera]:
    """The cameras, by name, of a .toml, .yaml or .qca.txt file, or of a folder of ROS's or EasyMocap's YAML files.

    In a folder of ROS files, each stem names its camera. A camera with intrinsics only has `placed` False.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise CalibrationError(f"there is no calibration at {path}; check the path, or make one with "
                               "'kde-tracker calibrate'")
    folder = path if path.is_dir() else path.parent
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in YAML_SUFFIXES)
    easymocap = {file.stem: file for file in files if file.stem in (LENS_FILE, POSE_FILE)}
    if easymocap and path in (folder, *easymocap.values()):
        cameras = _read_easymocap(easymocap, folder)
    elif not path.is_dir():
        cameras = _read_file(path, alone=True)
    elif files:
        cameras = [camera for file in files for camera in _read_file(file, alone=False)]
    else:
        raise CalibrationError(f"the folder {path} has no ROS camera .yaml files; name the calibration file itself")
    with blaming(str(path)):
        _check_rig(cameras)
    return {camera.name: camera for camera in cameras}


def _read_file(path: Path, alone: bool) -> list[Camera]:
    with blaming(str(path)):
        suffix = path.suffix.lower()
        if suffix not in (".toml", ".txt", ".qca", *YAML_SUFFIXES):
            raise CalibrationError("give a .toml (Anipose, Pose2Sim, caliscope), .yaml (ROS), intri.yml (EasyMocap) or "
                                   ".qca.txt (Qualisys) calibration")
        if suffix in YAML_SUFFIXES:
            return [parse_ros_yaml(yaml_fields(_text(path)), path.stem, rename=alone)]
        return (parse_toml if suffix == ".toml" else parse_qualisys)(_text(path))


def _read_easymocap(files: Mapping[str, Path], folder: Path) -> list[Camera]:
    documents = {}
    for stem, file in files.items():
        with blaming(str(file)):
            documents[stem] = yaml_fields(_text(file))
    with blaming(str(folder)):
        if LENS_FILE not in documents:
            raise CalibrationError(f"{POSE_FILE}.yml holds only poses; put EasyMocap's {LENS_FILE}.yml beside it")
        return parse_easymocap(documents[LENS_FILE], documents.get(POSE_FILE))


def _text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise CalibrationError(f"it is too large, over {MAX_FILE_BYTES >> 20} MiB, or no file; check the path")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CalibrationError("it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CalibrationError(f"it cannot be read ({error.strerror}); check its permissions") from None


def _check_rig(cameras: Sequence[Camera]) -> None:
    if not 1 <= len(cameras) <= MAX_CAMERAS:
        raise CalibrationError(f"it describes {len(cameras)} cameras; give a calibration of 1 to {MAX_CAMERAS}, each "
                               "with a size, a matrix and distortions")
    name, count = Counter(camera.name for camera in cameras).most_common(1)[0]
    if count > 1:
        raise CalibrationError(f"{count} cameras are named '{name}'; name each after its own video or topic")
    placed = [camera for camera in cameras if camera.placed]
    for camera in placed:
        distance = math.hypot(*camera.translation)
        if distance > MAX_DISTANCE:
            told = f"{distance / 1000:.3g} km" if distance >= 1000 else f"{distance:.0f} m"
            raise CalibrationError(
                f"camera '{camera.name}' is {told} from the origin. Translations are read as metres; if they are in "
                'millimetres, divide them by 1000, or add unit = "mm" (or "cm", "in") under [metadata] in a TOML file')
    gaps = [math.dist(one.centre, other.centre) for one, other in combinations(placed, 2)]
    if gaps and max(gaps) < MIN_RIG_WIDTH:
        raise CalibrationError(f"all the cameras are within {1000 * max(gaps):.1f} mm of each other. Translations are "
                               "read as metres; check their unit, or calibrate the poses with 'kde-tracker calibrate'")


def select_cameras(cameras: Mapping[str, Camera], names: Iterable[str], need_poses: bool = True) -> list[Camera]:
    """The cameras called `names`, in that order. Several must all be placed, unless `need_poses` is False.

    Names need only be alike: see `match_names`. A lone camera without a pose, as in a ROS file, serves a lone input of
    any name.
    """
    names = list(names)
    if len(names) == len(cameras) == 1:
        (only,) = cameras.values()
        if not only.placed:
            return [replace(only, name=names[0])]
    matched = match_names(names, cameras, "the calibration's cameras are")
    missing = [name for name in names if name not in matched]
    if missing:
        raise CalibrationError(f"the calibration has no camera {', '.join(map(repr, missing))}; its cameras are "
                               f"{', '.join(cameras)}. Name each video or topic after its camera, or give it as "
                               "NAME=INPUT")
    chosen = [cameras[name] if name in cameras else replace(cameras[matched[name]], name=name) for name in names]
    if need_poses:
        require_poses(chosen)
    return chosen


def require_poses(cameras: Sequence[Camera]) -> None:
    """Refuse several cameras unless it is known where each one stands."""
    unplaced = [f"'{camera.name}'" + ("" if has_intrinsics(camera) else " (uncalibrated)")
                for camera in cameras if not camera.placed]
    if unplaced and len(cameras) > 1:
        raise CalibrationError(f"several cameras need poses in one world, and there is none for {', '.join(unplaced)}; "
                               "run 'kde-tracker calibrate' and give its file as the calibration, or use one camera")


def has_intrinsics(camera: Camera) -> bool:
    """False if the lens is only the guess of `Camera.uncalibrated`."""
    return camera.placed or not np.allclose(camera.matrix, Camera.uncalibrated(camera.name, camera.size).matrix)


def write_calibration(path: str | Path, cameras: Iterable[Camera] | Mapping[str, Camera],
                      metadata: Mapping[str, Any] | None = None) -> None:
    """Write the TOML that Anipose and Pose2Sim read, in metres. A failed write leaves an older file whole."""
    cameras = list(cameras.values() if isinstance(cameras, Mapping) else cameras)
    with blaming(f"cannot write {path}"):
        _check_rig(cameras)
    document: dict[str, Any] = {}
    for index, camera in enumerate(cameras):
        table = {"name": camera.name, "size": [int(side) for side in camera.size],
                 "matrix": (camera.matrix * float(has_intrinsics(camera))).tolist(),
                 "distortions": np.asarray(camera.distortion, float).tolist(), "fisheye": bool(camera.fisheye)}
        if camera.placed:
            table.update(rotation=cv2.Rodrigues(camera.rotation)[0].ravel().tolist(),
                         translation=np.asarray(camera.translation, float).tolist())
        document[f"cam_{index:0{len(str(len(cameras) - 1))}}"] = table  # Anipose orders cameras by this key
    document["metadata"] = {**(metadata or {}), "unit": "m"}
    # JSON's strings, numbers and arrays are TOML's too, and keep each matrix on one line.
    tables = [f"[{key}]\n" + "".join(f"{field} = {json.dumps(value, ensure_ascii=False)}\n"
                                     for field, value in table.items()) for key, table in document.items()]
    with replacing(path) as draft:
        draft.write_text("\n".join(tables), encoding="utf-8")


def camera_from_info(name: str, info: Any, image_size: tuple[int, int] | None = None) -> Camera:
    """The unplaced camera for the images that go with a ROS 1 or ROS 2 CameraInfo, after its ROI and binning.

    An all-zero `k` logs a warning and gives `Camera.uncalibrated`. Such a message often has no size either;
    `image_size`, (width, height), then stands in.
    """
    fields = {key: getattr(info, key, 0) for key in ("width", "height", "distortion_model", "binning_x", "binning_y")}
    fields.update({key: getattr(info, key if hasattr(info, key) else key.upper()) for key in "kd"})
    if image_size and not np.any(fields["k"]):
        fields.update(width=image_size[0], height=image_size[1], binning_x=0, binning_y=0)
    elif hasattr(info, "roi"):
        fields["roi"] = {key: getattr(info.roi, key) for key in ("x_offset", "y_offset", "width", "height")}
    with blaming(f"the CameraInfo of '{name}'"):
        return lens_from_info(name, fields)


def info_from_camera(camera: Camera) -> dict[str, Any]:
    """CameraInfo's fields, for `CameraInfo(**fields)`. The matrices of an uncalibrated camera are all zero."""
    terms = np.asarray(camera.distortion, float)
    model, count = ("equidistant", 4) if camera.fisheye else \
        ("rational_polynomial", 8) if len(terms) > 5 else ("plumb_bob", 5)
    known = float(has_intrinsics(camera))
    return {"width": int(camera.size[0]), "height": int(camera.size[1]), "distortion_model": model,
            "d": np.pad(terms, (0, 8))[:count].tolist(), "k": (known * camera.matrix).ravel().tolist(),
            "r": (known * np.eye(3)).ravel().tolist(), "p": (known * camera.matrix @ np.eye(3, 4)).ravel().tolist()}
