"""`kde-tracker prior fit`, `download`, `synthesise` and `plot`."""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kde_tracker.cli.options import refuse_options
from kde_tracker.errors import InputError

if TYPE_CHECKING:
    from kde_tracker.body.pose import Motion
    from kde_tracker.motion.prior import MotionPrior

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Fit a motion prior to motion files, download such files, or look at what a prior knows."
    commands = subparsers.add_parser("prior", help=summary, description=summary).add_subparsers(
        title="commands", metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], out: str, what: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        parser.add_argument("--out", required=True, type=Path, metavar=out, help=what)
        parser.set_defaults(run=run)
        return parser

    parser = command(fit, "PRIOR.npz", "Where to store the prior.")
    parser.add_argument("files", nargs="+", type=Path, metavar="MOTION_FILE",
                        help="BVH files, AMC files, results of 'kde-tracker track', or folders of them.")
    parser.add_argument("--kernel", choices=("anisotropic", "isotropic"), default="anisotropic",
                        help="Default: %(default)s.")
    parser.add_argument("--bandwidth", choices=("nearest", "leave-one-out"), default="nearest",
                        help="By the mean distance to the nearest neighbour, or by likelihood. Default: %(default)s.")
    parser.add_argument("--no-mirror", action="store_true", help="Do not add the motion with left and right exchanged.")
    parser.add_argument("--extend", metavar="PRIOR.npz", help="Keep the motion of this prior too, or of 'default'.")
    _add_reading(parser)

    parser = command(download, "FOLDER", "Where to put the trials and their skeletons.")
    parser.add_argument("trials", nargs="+", metavar="TRIAL", help="Such as 07_01, or a range such as 09_01-09.")
    parser.add_argument("--site", metavar="URL", help="A mirror of mocap.cs.cmu.edu.")

    parser = command(synthesise, "OUT.bvh", "Where to write the motion.")
    parser.add_argument("prior", nargs="?", default="default", metavar="PRIOR.npz", help="Default: the shipped one.")
    parser.add_argument("--seconds", type=float, default=60.0, metavar="N", help="Default: %(default)g.")
    parser.add_argument("--rate", type=float, default=60.0, metavar="FPS", help="Of the output. Default: %(default)g.")
    parser.add_argument("--start", type=Path, metavar="MOTION_FILE", help="Go on from this file's first poses.")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="Otherwise, chooses a snippet to go on from.")
    _add_reading(parser)

    parser = command(plot, "OUT.png", "A .png, .svg or .pdf file.")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE",
                        help="A PRIOR.npz, by default the shipped one, and results or motion files to draw over it.")
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading BVH and AMC", "Each may be repeated. A value after FILE= holds only for "
                                      "files of that name or pattern, as in --fps '79_*=60'.")
    for name, value, text in (
            ("fps", "N", "The true frame rate. Default: what a BVH file says, and 120 for AMC."),
            ("up", "AXIS", "x, y or z, or as in --up=-z. Default: guessed."),
            ("unit", "UNIT", "m, dm, cm, mm, inch or cmu. Default: scaled by the length of the legs."),
            ("skeleton", "ASF", "Default: the .asf file beside the .amc file.")):
        group.add_argument(f"--{name}", action="append", default=[], metavar=f"[FILE=]{value}", help=text)
    group.add_argument("--map", action="append", default=[], metavar="JOINT=NAME",
                       help="The file's name for one of our joints, as in left_knee=Bone12; or several, with commas.")


def _value_for(path: Path, given: Sequence[str]) -> str | None:
    """The last value that names this file, or else the last that names none."""
    entries = [entry.rpartition("=") for entry in given]
    named = [value for pattern, _, value in entries if pattern and (path.match(pattern) or path.match(pattern + ".*"))]
    return ([None, *(value for pattern, _, value in entries if not pattern), *named])[-1]


def _motion_files(given: Sequence[Path]) -> list[Path]:
    from kde_tracker.io.mocap.reading import motion_files

    return motion_files([path for path in given if path.suffix.lower() != ".asf"])


def _read(paths: Sequence[Path], arguments: argparse.Namespace, skeletons: Sequence[Path] = ()) -> list["Motion"]:
    from kde_tracker.io.mocap import read_motions

    suffixes = {path.suffix.lower() for path in paths}
    for names, readers in ((["skeleton"], [".amc"]), (["fps", "unit", "map"], [".bvh", ".amc"]),
                           (["up"], [".bvh", ".amc", ".csv"])):
        if not suffixes.intersection(readers):
            refuse_options(arguments, names, f"without a {' or '.join(readers)} file")
    pairs = [entry.partition("=") for text in arguments.map for entry in text.split(",") if entry.strip()]
    if not all(name for _, _, name in pairs):
        raise InputError("--map needs JOINT=NAME, as in left_knee=Bone12")
    for entry in arguments.fps + arguments.up + arguments.unit + arguments.skeleton:
        if "=" in entry and not any(_value_for(path, [entry]) is not None for path in paths):
            raise InputError(f"'{entry}' names none of the motion files; check the part before the =")
    motions = []
    for path in paths:
        options: dict[str, Any] = {name: _value_for(path, getattr(arguments, name))
                                   for name in ("fps", "up", "unit", "skeleton")}
        try:
            options["fps"] = None if options["fps"] is None else float(options["fps"])
        except ValueError:
            raise InputError(f"--fps is '{options['fps']}'; give a number, such as 60") from None
        if path.suffix.lower() == ".amc" and skeletons and not options["skeleton"]:
            from kde_tracker.io.mocap.acclaim import find_skeleton

            options["skeleton"] = find_skeleton(path, skeletons)
        motions += read_motions(path, joint_map={role.strip(): name.strip() for role, _, name in pairs}, **options)
    return motions


def _prior(name: str | Path) -> "MotionPrior":
    from kde_tracker.motion.prior import MotionPrior

    return MotionPrior.default() if name == "default" else MotionPrior.load(name)


def _check_output(out: Path, suffixes: Sequence[str], inputs: Sequence[Path | str]) -> None:
    from kde_tracker.io.outputs import check_outputs

    check_outputs([out], inputs)
    if out.suffix.lower() not in suffixes:
        raise InputError(f"cannot write to {out}; end its name in {' or '.join(suffixes)}")


def fit(arguments: argparse.Namespace) -> None:
    """Fit a prior to motion files."""
    from tqdm import tqdm

    from kde_tracker.motion.prior import MotionPrior

    paths = _motion_files(arguments.files)
    _check_output(arguments.out, [".npz"], [*paths, arguments.extend or ""])
    base = _prior(arguments.extend) if arguments.extend else None
    motions = _read(paths, arguments, [path for path in arguments.files if path.suffix.lower() == ".asf"])
    with tqdm(total=100, desc="fitting", leave=False, delay=0.5, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        prior = MotionPrior.fit(motions, arguments.kernel, arguments.bandwidth, mirrored=not arguments.no_mirror,
                                base=base, progress=lambda share: bar.update(int(100 * share) - bar.n))
    prior.save(arguments.out)
    seconds = sum(len(motion) / motion.fps for motion in motions)
    log.info("wrote %s: %d snippets from %.1f s of motion; %s kernels, bandwidth %.3g, alpha %.3g", arguments.out,
             len(prior), seconds, prior.kernel, prior.bandwidth, prior.alpha)


def download(arguments: argparse.Namespace) -> None:
    """Download trials of the CMU motion capture database."""
    from kde_tracker.io.mocap.download import CMU_SITE, download_trials

    paths = download_trials(arguments.trials, arguments.out, arguments.site or CMU_SITE)
    log.info("%d trials are in %s. They are from mocap.cs.cmu.edu, created with funding from NSF EIA-0196217",
             len(paths), arguments.out)


def synthesise(arguments: argparse.Namespace) -> None:
    """Let a prior continue a motion, for as long as you like, and write it as BVH."""
    from kde_tracker.io.mocap import write_bvh
    from kde_tracker.motion import synthesis

    _check_output(arguments.out, [".bvh"], [arguments.prior, arguments.start or ""])
    if arguments.start:
        refuse_options(arguments, ["seed"], "with --start")
    start = max(_read([arguments.start] if arguments.start else [], arguments), key=len, default=None)
    motion = synthesis.synthesise(_prior(arguments.prior), arguments.seconds, arguments.rate, start, arguments.seed)
    write_bvh(arguments.out, motion)
    log.info("wrote %s: %d frames", arguments.out, len(motion))


def plot(arguments: argparse.Namespace) -> None:
    """Plot a prior, with tracked or recorded motion over it, by multidimensional scaling."""
    from kde_tracker.render.plots import SUFFIXES
    from kde_tracker.render.prior_map import plot_prior

    _check_output(arguments.out, SUFFIXES, arguments.files)
    priors = [path for path in arguments.files if path.suffix.lower() == ".npz"]
    if len(priors) > 1:
        raise InputError(f"{priors[0]} and {priors[1]} are both priors; give one")
    others = [path for path in arguments.files if path not in priors]
    motions = _read(_motion_files(others) if others else [], arguments)
    plot_prior(arguments.out, _prior(priors[0] if priors else "default"), motions)
    log.info("wrote %s", arguments.out)
