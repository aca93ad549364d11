"""Command-line options that several commands share: declared settings, footage, and a result."""

import argparse
from typing import Any, TypeVar

from kde_tracker.io.source import DEFAULT_FPS
from kde_tracker.settings import Setting, Settings

Group = TypeVar("Group", bound=Settings)


def option_name(setting_name: str) -> str:
    return "--" + setting_name.replace("_", "-")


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
    parser.add_argument("inputs", nargs="+" if required else "*", metavar="INPUT",
                        help="Video files, a folder of them, folders of images, a bag, a device number or a stream "
                             "URL. A file's stem is its camera's name; NAME=INPUT gives another.")
    group = parser.add_argument_group("footage")
    group.add_argument("--fps", type=float, default=DEFAULT_FPS, metavar="N",
                       help="Frame rate of image folders. Default: %(default)g.")
    group.add_argument("--offsets", "--offset", type=_offsets, action="extend", default=[], metavar="NAME=SECONDS",
                       help="Add this to a camera's times: negative if events come late in its video. Repeat the "
                            "option, or join several with commas.")
    group.add_argument("--topic", action="append", default=[], dest="topics", metavar="TOPIC",
                       help="An image topic to read from a bag; may be repeated. Default: every camera.")
    group.add_argument("--whole-span", action="store_true",
                       help="Also use the frames from before every video has started and after one has ended.")


def footage_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `io.footage.Footage` that the options of `add_footage` ask for."""
    return {"inputs": arguments.inputs, "fps": arguments.fps, "offsets": dict(arguments.offsets),
            "topics": arguments.topics, "whole_span": arguments.whole_span}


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
