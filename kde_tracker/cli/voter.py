"""`kde-tracker voter fit` and `predict`."""

import argparse
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kde_tracker.cli.options import add_settings, settings_from
from kde_tracker.errors import InputError
from kde_tracker.voting.voter_settings import VoterSettings

log = logging.getLogger(__name__)

MOST_MODES = 100


def add_commands(subparsers: Any) -> None:
    summary = "Fit a patch voter to your own labelled images, or find poses in single images with it."
    commands = subparsers.add_parser("voter", help=summary, description=summary).add_subparsers(
        title="commands", metavar="COMMAND")
    summary = "Fit a voter to a table of images and their poses."
    parser = commands.add_parser("fit", help=summary, description=summary)
    parser.add_argument("table", type=Path, metavar="TABLE.csv",
                        help="A `file` column, relative to the table, and pose columns.")
    parser.add_argument("--out", required=True, type=Path, metavar="VOTER.npz", help="Where to store the voter.")
    parser.add_argument("--columns", nargs="+", default=[], metavar="NAME",
                        help="The pose's columns, such as tilt,pan. Default: the image points x0,y0,x1,y1...")
    parser.add_argument("--where", action="append", default=[], type=_condition, metavar="COLUMN=VALUE",
                        help="Use only such rows, as in split=train. May be repeated.")
    add_settings(parser, VoterSettings)
    parser.set_defaults(run=fit)
    summary = "Find the pose in each image."
    parser = commands.add_parser("predict", help=summary, description=summary)
    parser.add_argument("voter", type=Path, metavar="VOTER.npz", help="Made by `voter fit`.")
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="Image files, or folders of them.")
    parser.add_argument("--out", required=True, type=Path, metavar="RESULT.csv",
                        help="A row per image: `file`, then the voter's columns.")
    parser.add_argument("--modes", type=int, metavar="N",
                        help="Write up to N rows per image, strongest first, with columns `mode` and `weight`.")
    parser.add_argument("--pictures", type=Path, metavar="FOLDER",
                        help="Draw each image's modes and their supporting patches, as NAME.modes.png.")
    parser.set_defaults(run=predict)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not COLUMN=VALUE")
    return column.strip(), value.strip()


def _check_output(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse before the work, not after it."""
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {out}; name a file in a folder that exists")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is also an input; choose another name for --out")


def fit(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from kde_tracker.io.pose_tables import GreyImages, read_pose_table
    from kde_tracker.voting.fitting import fit_voter

    settings = settings_from(arguments, VoterSettings)
    if len(dict(arguments.where)) < len(arguments.where):
        raise InputError("--where names a column twice, but a row must meet every condition; give one value for each")
    columns = [name.strip() for name in ",".join(arguments.columns).split(",") if name.strip()]
    table = read_pose_table(arguments.table, columns, dict(arguments.where))
    _check_output(arguments.out, [arguments.table, *table.paths])
    with tqdm(total=len(table.paths), unit=" images", leave=False, disable=None) as bar:
        images = GreyImages(table.paths, lambda number: bar.update(number == bar.n))
        voter = fit_voter(images, table.poses, settings, table.columns)
    voter.save(arguments.out)
    patches = len(voter.database.codes) + (len(voter.local.database.codes) if voter.local else 0)
    log.info("wrote %s: %d patches from %d images, %s mapping", arguments.out, patches, len(images), voter.mapping.kind)


def predict(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from kde_tracker.io.images import read_image
    from kde_tracker.io.pose_tables import file_cell
    from kde_tracker.io.tables import write_table
    from kde_tracker.voting.voter import PatchVoter

    ranked = arguments.modes is not None
    if ranked and not 1 <= arguments.modes <= MOST_MODES:
        raise InputError(f"--modes is {arguments.modes}; give a value from 1 to {MOST_MODES}")
    paths = _image_paths(arguments.images)
    _check_output(arguments.out, [arguments.voter, *paths])
    voter = PatchVoter.load(arguments.voter)
    pictures = _picture_paths(paths, arguments.pictures) if arguments.pictures else None

    def rows() -> Iterator[list[str | float]]:
        for number, path in enumerate(tqdm(paths, unit=" images", leave=False, disable=None)):
            modes = voter.predict(read_image(path, grey=True), arguments.modes or 1)
            name = file_cell(path, arguments.out)
            if not modes:
                log.warning("%s has no corners, so its row is empty", path)
                yield [name, *[math.nan] * (len(voter.columns) + 2 * ranked)]
            for rank, mode in enumerate(modes, 1):
                yield [name, *mode.pose.ravel().tolist(), *[rank, mode.weight] * ranked]
            if pictures:
                _write_picture(pictures[number], read_image(path), voter, modes)

    write_table(arguments.out, ["file", *voter.columns, *["mode", "weight"] * ranked], rows())
    log.info("wrote %s: %d images", arguments.out, len(paths))


def _image_paths(given: Sequence[Path]) -> list[Path]:
    from kde_tracker.io.images import IMAGE_SUFFIXES, list_folder

    paths = []
    for path in given:
        found = list_folder(path, IMAGE_SUFFIXES) if path.is_dir() else [path] * path.exists()
        if not found:
            raise InputError(f"there is no image at {path}; check the path")
        paths += found
    return paths


def _picture_paths(images: Sequence[Path], folder: Path) -> list[Path]:
    """Named after the images, and numbered if two of those share a name."""
    folder.mkdir(parents=True, exist_ok=True)
    clash = len({path.stem for path in images}) < len(images)
    return [folder / f"{f'{number}-' * clash}{path.stem}.modes.png" for number, path in enumerate(images, 1)]


def _write_picture(path: Path, *what: Any) -> None:
    import cv2

    from kde_tracker.archive import replacing
    from kde_tracker.render.modes import draw_modes

    with replacing(path) as draft:
        draft.write_bytes(cv2.imencode(".png", draw_modes(*what))[1].tobytes())
