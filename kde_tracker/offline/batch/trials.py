"""The trials in a study's folder, and the options of each."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from kde_tracker.errors import InputError
from kde_tracker.io.bags.reading import is_bag
from kde_tracker.io.images import list_folder
from kde_tracker.io.sources import VIDEO_SUFFIXES
from kde_tracker.settings import Settings

PLACEHOLDER = "{trial}"  # in an option, stands for each trial's name
SUMMARY = "summary"
OWN_FILES = {"calibration": "calibration.toml", "backgrounds": "backgrounds"}  # that a trial's folder may hold


class Trial(NamedTuple):
    """Everything that a worker needs. Paths are absolute, since it may run in another folder."""

    name: str
    footage: Path
    reading: dict[str, Any]  # keyword arguments of `Footage`
    tracking: dict[str, Any]  # those of `track_recording`

    @property
    def inputs(self) -> list[Path]:
        """The footage, and each file or folder that an option gives to be read."""
        given = {name: value for name, value in (self.reading | self.tracking).items() if not is_output(name)}
        return [self.footage, *(Path(path) for _, path in map(_split, _texts(given)) if os.path.exists(path))]

    @property
    def outputs(self) -> list[Path]:
        return [Path(value) for name, value in self.tracking.items() if is_output(name) and value is not None]


def is_output(option: str) -> bool:
    return option == "overlay" or option.startswith("save_")


def check_options(tracking: Mapping[str, Any]) -> None:
    """Refuse, before any work, what would fail in every trial or make them write to one file."""
    for name, value in tracking.items():
        if value is None or PLACEHOLDER in str(value):
            continue
        if is_output(name):
            raise InputError(f"every trial would write {value}; put {PLACEHOLDER} in its name, as in "
                             f"--{name.replace('_', '-')} {Path(value).parent / (PLACEHOLDER + Path(value).suffix)}")
        if name in (*OWN_FILES, "prior", "body") and not os.path.exists(os.path.expanduser(value)):
            raise InputError(f"there is no file or folder '{value}' for --{name}; check the path")


def find_trials(folder: Path, out: Path, reading: Mapping[str, Any], tracking: Mapping[str, Any]) -> list[Trial]:
    """Each video, subfolder and bag in `folder`, other than `out` and those that the options name."""
    if not folder.is_dir() or (folder / "metadata.yaml").is_file():
        raise InputError(f"{folder} is no folder of trials; give one that holds videos, subfolders or bags, or use "
                         "'kde-tracker track' for one recording")
    entries = [path.absolute() for path in list_folder(folder)
               if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES or is_bag(path)]
    aside = {out.resolve(), *out.resolve().parents, *_named(entries, {**reading, **tracking})}
    entries = [path for path in entries if path.resolve() not in aside]
    if not entries:
        raise InputError(f"{folder} holds no videos, subfolders or bags; give the folder that has the trials in it")
    return [_trial(name, path, reading, tracking) for name, path in zip(_names(entries), entries, strict=True)]


def _named(entries: list[Path], options: dict[str, Any]) -> Iterator[Path]:
    """What the options name for any of the entries; and for `masks/{trial}.mp4`, the folder `masks`."""
    for text in filter(None, _texts(options)):
        pattern = _split(text)[1]
        yield from (Path(pattern.replace(PLACEHOLDER, _plain_name(path))).resolve() for path in entries)
        if PLACEHOLDER in pattern:
            yield Path(os.path.dirname(pattern.partition(PLACEHOLDER)[0])).resolve()


def _plain_name(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _names(entries: list[Path]) -> Iterator[str]:
    """Names whose result files differ from each other's and from the summary, even where case does not count."""
    counts, taken = Counter(_plain_name(path).casefold() for path in entries), {SUMMARY}
    for path in entries:
        name = _plain_name(path)
        name = path.name if counts[name.casefold()] > 1 or name.casefold() == SUMMARY else name
        while name.casefold() in taken or name.casefold().endswith(".partial"):
            name += "_"
        taken.add(name.casefold())
        yield name


def _trial(name: str, path: Path, reading: Mapping[str, Any], tracking: Mapping[str, Any]) -> Trial:
    options = _for_trial(dict(tracking), name)
    options |= {option: os.path.abspath(value) for option, value in options.items() if is_output(option) and value}
    options |= {option: str(path / file) for option, file in OWN_FILES.items()
                if options.get(option) is None and os.path.exists(path / file)}
    return Trial(name, path / "videos" if os.path.isdir(path / "videos") else path, _for_trial(dict(reading), name),
                 options)


def _for_trial(value: Any, name: str) -> Any:
    """`value` with the trial's name filled in, and whatever in it names an existing file made absolute."""
    if isinstance(value, Settings):
        return replace(value, **_for_trial(_fields_of(value), name))
    if isinstance(value, dict):
        return {key: _for_trial(item, name) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_for_trial(item, name) for item in value)
    if not isinstance(value, str | Path):
        return value
    label, path = _split(text := str(value).replace(PLACEHOLDER, name))
    return label + os.path.abspath(path) if os.path.exists(path) else text


def _texts(value: Any) -> Iterator[str]:
    """Every string and path in some options."""
    if isinstance(value, Settings):
        value = _fields_of(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | Path):
        yield str(value)


def _fields_of(settings: Settings) -> dict[str, Any]:
    return {field.name: getattr(settings, field.name) for field in fields(settings)}


def _split(text: str) -> tuple[str, str]:
    """The "NAME=" before an input, if any, and the path."""
    named = None if os.path.exists(text) else re.fullmatch(r"([\w.-]+=)(.+)", text)
    return (named[1], named[2]) if named else ("", os.path.expanduser(text))
