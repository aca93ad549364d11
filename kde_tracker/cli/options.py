"""Command-line options that several commands share: declared settings, footage, and a result."""

import argparse
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from kde_tracker.errors import InputError
from kde_tracker.settings import Setting, Settings

Group = TypeVar("Group", bound=Settings)

FOOTAGE_OPTIONS = ("fps", "mirrored", "offsets", "topics", "whole_span", "size", "pixel_format")


def option_name(setting_name: str) -> str:
    return "--" + setting_name.replace("_", "-")


def refuse_options(arguments: argparse.Namespace, names: Collection[str], when: str) -> None:
    """Refuse those of these options that were given, since they do not apply `when`, such as "without INPUT"."""
    given = [action.option_strings[0] for action in arguments.parser._actions
             if action.dest in names and getattr(arguments, action.dest) != action.default]
    if given:
        raise InputError(f"{' and '.join(given)} would have no effect {when}; leave "
                         f"{'it' if len(given) == 1 else 'them'} out")


def pair_of(form: str) -> Callable[[str], tuple[int, int]]:
    """The type of an option with two counts, which `form` describes."""
    def parse(text: str) -> tuple[int, int]:
        if not (counts := re.fullmatch(r"\s*(\d{1,5})\s*[xX\u00d7,]\s*(\d{1,5})\s*", text)):
            raise argparse.ArgumentTypeError(f"'{text}' is not {form}")
        return int(counts[1]), int(counts[2])

    return parse


def shown_default(entry: Setting) -> str:
    if isinstance(entry.default, bool):
        return "on" if entry.default else "off"
    return f"{entry.default} {entry.unit}".strip() or "none"


def add_settings(parser: argparse.ArgumentParser, settings: type[Settings], title: str = "settings") -> None:
    """Give `parser` an option for each of the declared `settings`."""
    group = parser.add_argument_group(title)
    for entry in settings.declared():
        text = f"{entry.help} Default: {shown_default(entry)}.".replace("%", "%%")
        if isinstance(entry.default, bool):
            group.add_argument(option_name(entry.name), action=argparse.BooleanOptionalAction, help=text)
        else:
            metavar = None if entry.choices else "TEXT" if isinstance(entry.default, str) else "N"
            group.add_argument(option_name(entry.name), type=type(entry.default), choices=entry.choices,
                               metavar=metavar, help=text)


def settings_from(arguments: argparse.Namespace, settings: type[Group]) -> Group:
    """The `settings` that the options of `add_settings` ask for."""
    given = {entry.name: getattr(arguments, entry.name) for entry in settings.declared()}
    return settings(**{name: value for name, value in given.items() if value is not None})


def add_footage(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Give `parser` INPUT... and the options that say how to read it."""
    add_inputs(parser, required)
    add_reading(parser)


def add_inputs(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("inputs", nargs="+" if required else "*", metavar="INPUT",
                        help="Video files, a folder of them, folders of images, a bag, a device number or a stream "
                             "URL. A file's stem is its camera's name; NAME=INPUT gives another.")


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("footage")
    group.add_argument("--fps", type=float, metavar="N",
                       help="The true frame rate of videos, as for slow motion, or of image folders; or the rate to "
                            "ask of a device. Default: their own, and 30 for images.")
    group.add_argument("--mirrored", action="store_true",
                       help="The footage is a mirror image, as selfies often are. It is flipped back, with its "
                            "backgrounds and masks.")
    group.add_argument("--offsets", "--offset", type=_offsets, action="extend", default=[], metavar="NAME=SECONDS",
                       help="Add this to a camera's times: negative if events come late in its video. Repeat the "
                            "option, or join several with commas.")
    group.add_argument("--topic", action="append", default=[], dest="topics", metavar="[NAME=]TOPIC",
                       help="An image topic to read from a bag; may be repeated. Default: every camera.")
    group.add_argument("--whole-span", action="store_true",
                       help="Also use the frames from before every video has started and after one has ended.")
    group.add_argument("--size", type=pair_of("WIDTHxHEIGHT, such as 1280x720"), metavar="WIDTHxHEIGHT",
                       help="The image size to ask of a device. Default: the calibration's, or else its own.")
    group.add_argument("--pixel-format", metavar="CODE",
                       help="The pixel format to ask of a device, such as YUYV. Default: MJPG, if it has that.")


def footage_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `io.footage.Footage` that the options of `add_footage` ask for."""
    return {"inputs": arguments.inputs} | reading_options(arguments)


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """`footage_options`, without the inputs."""
    offsets = dict(arguments.offsets)
    if len(offsets) < len(arguments.offsets):
        raise InputError("--offsets names a camera twice; give one offset for each")
    return {name: getattr(arguments, name) for name in FOOTAGE_OPTIONS} | {"offsets": offsets}


def _offsets(text: str) -> list[tuple[str, float]]:
    try:
        return [(name.strip(), float(seconds)) for name, seconds in (entry.split("=") for entry in text.split(","))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=SECONDS, such as cam03=-0.05") from None


def add_result(parser: argparse.ArgumentParser) -> None:
    """Give `parser` a result file to read, and the choice of people in it."""
    parser.add_argument("result", metavar="RESULT.csv", help="A file from 'kde-tracker track'.")
    parser.add_argument("--person", type=int, action="append", default=[], dest="people", metavar="ID",
                        help="Only this person; may be repeated. Default: everybody.")


def add_upright(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the two ways to say which way is up in a result."""
    parser.add_argument("--calibration", metavar="FILE",
                        help="The result's calibration, whose cameras show which way is up. Default: judged from the "
                             "people.")
    parser.add_argument("--up", metavar="AXIS", help="Or the world's up axis: x, y or z, or as in --up=-z.")
