"""OpenSim's XML files: the marker set, the set-ups for scaling and inverse kinematics, and a model without limits."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.io.exports.markers import MARKER_NAMES
from kde_tracker.io.exports.opensim.model import CARRIERS, COORDINATES, SEGMENTS, WEIGHTS, ScaledModel


class Files(NamedTuple):
    """The names of one trial's files, which lie in one folder. OpenSim writes the last two."""

    trial: str
    static: str
    markers: str
    scale: str
    ik: str
    generic: str
    scaled: str
    motion: str

    @classmethod
    def beside(cls, trial: str) -> "Files":
        return cls(trial, *(f"{Path(trial).stem}_{ending}" for ending in (
            "static.trc", "markers.xml", "scale.xml", "ik.xml", "generic.osim", "scaled.osim", "ik.mot")))

    @property
    def subject(self) -> str:
        """A name that OpenSim accepts for a model."""
        return re.sub(r"[^\w-]", "_", Path(self.trial).stem)


def _element(tag: str, name: str = "", children: Iterable[Element] = (), **properties: object) -> Element:
    element = Element(tag, {"name": name} if name else {})
    for key, value in properties.items():
        ElementTree.SubElement(element, key).text = str(value).lower() if isinstance(value, bool) else str(value)
    element.extend(children)
    return element


def _set(tag: str, members: Iterable[Element]) -> Element:
    return _element(tag, children=[_element("objects", children=members)])


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.6f}" for value in values)


def _document(content: Element) -> Element:
    document = Element("OpenSimDocument", Version="40000")
    document.append(content)
    return document


def marker_set(model: ScaledModel) -> Element:
    """The markers on the generic model. Scaling it carries them to their places on this person."""
    return _document(_set("MarkerSet", (
        _element("Marker", name, socket_parent_frame=f"/bodyset/{body}", location=_numbers(place / model.scales[body]),
                 fixed=True) for name, body, place in zip(MARKER_NAMES, CARRIERS, model.markers, strict=True))))


def scale_setup(files: Files, model: ScaledModel, mass: float | None, static_times: Array) -> Element:
    """The lengths are known, so the factors are given. The static trial only checks the markers, which stay."""
    scales = _set("ScaleSet", (_element("Scale", scales=_numbers(factors), segment=body, apply=True)
                               for body, factors in model.scales.items()))
    return _document(_element("ScaleTool", files.subject, mass=mass or -1, children=[
        _element("GenericModelMaker", model_file=files.generic, marker_set_file=files.markers),
        _element("ModelScaler", children=[scales], apply=True, scaling_order="manualScale",
                 preserve_mass_distribution=True),
        _element("MarkerPlacer", children=[_tasks()], apply=True, marker_file=files.static,
                 time_range=_numbers(static_times[[0, -1]]), output_model_file=files.scaled)]))


def inverse_kinematics_setup(files: Files, times: Array) -> Element:
    return _document(_element("InverseKinematicsTool", files.subject, [_tasks()], model_file=files.scaled,
                              marker_file=files.trial, accuracy=1e-6, time_range=_numbers(times[[0, -1]]),
                              output_motion_file=files.motion))


def _tasks() -> Element:
    return _set("IKTaskSet", (_element("IKMarkerTask", marker, apply=bool(weight), weight=weight)
                              for marker, weight in zip(MARKER_NAMES, WEIGHTS, strict=True)))


def unclamped(path: str | Path) -> Element:
    """The Rajagopal model in the file `path`, with no limits on the coordinates that we move."""
    remedy = "give Rajagopal2016.osim or RajagopalLaiUhlrich2023.osim, from OpenSim's Models folder"
    try:
        document = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the model {path} ({getattr(error, 'strerror', error)}); {remedy}") from None
    coordinates = {entry.get("name"): entry for entry in document.iter("Coordinate")}
    known = {*coordinates, *(body.get("name") for body in document.iter("Body"))}
    if missing := [name for name in (*(segment.name for segment in SEGMENTS), *COORDINATES) if name not in known]:
        raise InputError(f"{path} is no Rajagopal model: it has no {missing[0]}; {remedy}")
    for name in COORDINATES:
        for clamped in coordinates[name].iter("clamped"):
            clamped.text = "false"
    return document


def write_xml(path: Path, document: Element) -> None:
    ElementTree.indent(document, "\t")
    with replacing(path) as draft:
        ElementTree.ElementTree(document).write(draft, encoding="UTF-8", xml_declaration=True)
