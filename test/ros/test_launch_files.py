"""`launch` cannot be installed with pip, so these tests check what the files name."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from kde_tracker.errors import InputError
from kde_tracker.ros.settings import (
    NODE_SETTINGS,
    CameraNodeSettings,
    RigSettings,
    VoterNodeSettings,
    image_topics,
    settings_of,
)

ROOT = Path(__file__).resolve().parents[2]
LAUNCH_FILES = sorted((ROOT / "launch").glob("*.xml"))
EXECUTABLES = dict(re.findall(r'"(\w+) = ([\w.]+):main"', (ROOT / "setup.py").read_text()))
SHARE = "$(find-pkg-share kde_tracker)/"


def defaults_of(node):
    return {entry.name: entry.default for group in NODE_SETTINGS[node] for entry in group.declared()}


def arguments_of(path):
    """The arguments that a launch file declares, with those of the files that it includes."""
    launch = ElementTree.parse(path).getroot()
    names = {arg.get("name") for arg in launch.iter("arg") if arg.get("value") is None}
    return names.union(*(arguments_of(ROOT / include.get("file").removeprefix(SHARE))
                         for include in launch.iter("include")))


@pytest.mark.parametrize("path", LAUNCH_FILES, ids=lambda path: path.name)
def test_a_launch_file_names_real_things(path):
    launch, text = ElementTree.parse(path).getroot(), path.read_text()
    own_nodes = [node for node in launch.iter("node") if node.get("pkg") == "kde_tracker"]
    for executable in [node.get("exec") for node in own_nodes] + re.findall(r"exec-in-pkg (\w+) kde_tracker", text):
        assert "def main(" in (ROOT / (EXECUTABLES[executable].replace(".", "/") + ".py")).read_text()
    for node in own_nodes:
        defaults = defaults_of(node.get("exec")) | {"use_sim_time": False}
        for parameter in node.findall("param[@name]"):
            assert (parameter.get("type") == "str") == isinstance(defaults[parameter.get("name")], str)
    for file in re.findall(re.escape(SHARE) + r"([\w./]+)", text):
        assert (ROOT / file.replace("config/large_images", "kde_tracker/ros/large_images")).is_file()
    declared = {arg.get("name") for arg in launch.iter("arg") if arg.get("value") is None}
    assert set(re.findall(r"\$\(var (\w+)\)", text)) <= declared
    for include in launch.iter("include"):
        included = ROOT / include.get("file").removeprefix(SHARE)
        required = {arg.get("name") for arg in ElementTree.parse(included).findall("arg")
                    if arg.get("default") is None}
        assert required <= {arg.get("name") for arg in include} <= arguments_of(included)
    assert set(re.findall(r"(\w+):=", text)) <= arguments_of(path)
    assert all(node.get("namespace") for node in launch.iter("node"))
    # A namespace that is joined to another by hand is invalid if it is "/".
    assert all(re.fullmatch(r"\$\(var \w+\)", name) for name in re.findall(r' namespace="(.*?)"', text))


@pytest.mark.parametrize("node", NODE_SETTINGS)
def test_a_parameter_file_holds_the_nodes_parameters_at_their_defaults(node):
    text = re.sub(r"(?m)^    # (\w+: \S+)$", r"    \1", (ROOT / "config" / f"{node}.yaml").read_text())
    listed = yaml.safe_load(text)["/**"]["ros__parameters"]
    assert listed.items() <= defaults_of(node).items()
    assert {entry.name for group in NODE_SETTINGS[node][:2] for entry in group.declared()} <= listed.keys()


@pytest.mark.parametrize("node", NODE_SETTINGS)
def test_the_docs_list_every_parameter(node):
    page = (ROOT / "docs" / "nodes.md").read_text()
    assert [entry.name for group in NODE_SETTINGS[node][:2] for entry in group.declared()
            if f"| `{entry.name}` |" not in page] == []


def test_the_rviz_layout_shows_documented_topics():
    displays = yaml.safe_load((ROOT / "config" / "kde_tracker.rviz").read_text())["Visualization Manager"]["Displays"]
    topics = [value["Value"] for display in displays for key, value in display.items() if key.endswith("Topic")]
    page = (ROOT / "docs" / "nodes.md").read_text()
    assert topics and all(f"`{re.sub('.*/', '<camera>/', topic)}`" in page for topic in topics)


def test_package_xml_names_what_is_launched_and_nothing_that_rosdep_cannot_install():
    needed = {entry.text for entry in ElementTree.parse(ROOT / "package.xml").findall("exec_depend")}
    launched = {node.get("pkg") for path in LAUNCH_FILES for node in ElementTree.parse(path).iter("node")}
    assert launched - {"kde_tracker"} | {"ros2bag"} <= needed
    assert not [key for key in needed if key.endswith("-pip") or key == "python3-numba"]


@pytest.mark.parametrize(("cameras", "topics"), [
    ("a, /lab/b/", {"a": "a/image_raw", "b": "/lab/b/image_raw"}), ("/", {"camera": "/image_raw"}),
    ("/r/D455_1/color,/r/D455_2/color/image_raw",
     {"D455_1": "/r/D455_1/color/image_raw", "D455_2": "/r/D455_2/color/image_raw"}),
    ("[left = /image_raw, 'right=/any/topic', /x/image_rect/compressed]",
     {"left": "/image_raw", "right": "/any/topic", "x": "/x/image_rect/compressed"})])
def test_cameras_are_names_namespaces_or_topics(cameras, topics):
    assert image_topics(cameras) == topics


@pytest.mark.parametrize("cameras", ["a,a", "1", "a-b", "a=", "1=/a", "//a"])
def test_cameras_that_ros_cannot_name_are_refused(cameras):
    with pytest.raises(InputError, match="camera '"):
        image_topics(cameras)


def test_package_xml_and_setup_py_agree_on_the_version():
    assert f'version="{ElementTree.parse(ROOT / "package.xml").findtext("version")}"' in (ROOT / "setup.py").read_text()


@pytest.mark.parametrize(("source", "fps", "loop"), [(0, 30, True), ("0", 30.0, "true"), (0.0, "30", 1)])
def test_parameters_are_taken_however_yaml_typed_them(source, fps, loop):
    settings = settings_of(CameraNodeSettings, {"source": source, "fps": fps, "loop": loop})
    assert settings == CameraNodeSettings(source="0", fps=30.0, loop=True) and isinstance(settings.fps, float)
    assert settings_of(RigSettings, {"cameras": ["a", "b"]}).cameras == "a,b"


@pytest.mark.parametrize(("name", "value"), [("rate", "fast"), ("rate", float("nan")), ("rate", 0), ("niceness", 1.5)])
def test_a_wrong_value_names_its_parameter(name, value):
    with pytest.raises(InputError, match=name):
        settings_of(VoterNodeSettings, {name: value})
