"""The motion prior: kernels on snippets of training motion, and on the motion that has been tracked since."""

import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from kde_tracker.archive import MODELS, Archive, load_archive, save_archive
from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion
from kde_tracker.body.skeleton import ANGLE_NAMES
from kde_tracker.density.neighbours import KEY_LENGTH, Progress, principal_axes, split_into_cells
from kde_tracker.errors import InputError
from kde_tracker.motion.clips import mirror
from kde_tracker.motion.matching import Library
from kde_tracker.motion.snippets import (
    AFTER,
    BEFORE,
    CHANNELS,
    HISTORY_SIZE,
    RATE,
    ROOT,
    histories,
    rows_of,
    snippets,
    unbroken,
)

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_SNIPPETS = 500_000
SPEEDS = (0.94, 1.0, 1.1)  # at which a small training set is replayed
FEW_SECONDS = 180.0  # of training motion: less counts as small
NEIGHBOURS = 8
# Tracked motion joins in blocks of rows, each with a few snippets and a neighbour on both sides of them.
BLOCK_SNIPPETS, BLOCKS = 5, 360  # a minute in all; then the oldest block goes
BLOCK_ROWS = BEFORE + BLOCK_SNIPPETS + AFTER + 2
_BLOCK_ANCHORS = BEFORE + 1 + np.arange(BLOCK_SNIPPETS)
_SAME_KEY = 0.1  # a snippet this near a grown one adds nothing
_KEY_NOISE = 2e-3  # the variance of a weighted history about what its key says
_QUANTUM = 1 / 2048  # metres or radians: rows are stored as multiples of this


def _training_rows(motions: Iterable[Motion], mirrored: bool, speeds: Sequence[float] | None) -> tuple[Array, Array]:
    """All clips' rows, as they are stored, and the anchors of their snippets."""
    clips = []
    for motion in motions:
        if not all(np.isfinite(part).all() for part in (motion.positions, motion.rotations, motion.angles)):
            raise InputError("a training clip holds poses that are not finite; cut those frames out")
        clips += unbroken(motion)
    seconds = sum(len(clip) / clip.fps for clip in clips)
    speeds = speeds or (SPEEDS if seconds < FEW_SECONDS else (1.0,))
    if seconds * RATE * (1 + mirrored) * sum(1 / speed for speed in speeds) > MAX_SNIPPETS:
        raise InputError(f"{seconds / 60:.0f} minutes of motion make more than {MAX_SNIPPETS:,} snippets; give less")
    tables = [rows_of(version, speed) for clip in clips for speed in speeds
              for version in (clip, mirror(clip))[:1 + mirrored]]
    tables = [table for table in tables if len(table) > BEFORE + AFTER]
    if not tables:
        raise InputError(f"a prior needs a clip of at least {(BEFORE + AFTER + 1) / RATE:.2f} s without a jump in it; "
                         "give longer motion, and check its frame rate")
    starts = np.cumsum([0, *map(len, tables)])
    anchors = [np.arange(start + BEFORE, stop - AFTER) for start, stop in pairwise(starts)]
    return np.rint(np.concatenate(tables) / _QUANTUM).astype(np.int16), np.concatenate(anchors)


def _summed(stored: Array, spare: int = 0) -> Array:
    """Stored rows in metres and radians, with the root's steps summed, and `spare` rows of zeros after them."""
    rows = np.zeros((len(stored) + spare, CHANNELS), np.float32)
    np.multiply(stored, np.float32(_QUANTUM), out=rows[:len(stored)])
    steps = np.cumsum(stored[:, :ROOT], axis=0, dtype=np.int64)
    rows[:len(stored), :ROOT] = steps * _QUANTUM
    return rows


class MotionPrior:
    """A kernel density over snippets of motion. Make one with `fit`, `load` or `default`; query it by `MotionHistory`.

    Tracking changes it: confident motion joins it, up to a minute of the latest.
    """

    def __init__(self, stored: dict[str, Array]) -> None:
        self._stored = stored
        self.kernel = "anisotropic" if stored["ends"].shape[1] else "isotropic"
        self.bandwidth, self.alpha = float(stored["bandwidth"]), float(stored["alpha"])
        self.trained = len(stored["anchors"])  # snippets, not counting those that have joined since

        def with_room(name: str, dtype: type) -> Array:
            array: Array = np.zeros((self.trained + BLOCKS * BLOCK_SNIPPETS, *stored[name].shape[1:]), dtype)
            array[:self.trained] = stored[name]
            return array

        self.library = Library(
            _summed(stored["rows"], BLOCKS * BLOCK_ROWS), with_room("anchors", np.int32), with_room("ends", np.int32),
            with_room("lengths", np.float32), with_room("keys", np.float32), stored["centres"].astype(np.float32, "C"),
            np.cumsum([0, *stored["cell_sizes"], 0], dtype=np.int64), stored["mean"].astype(np.float32),
            stored["axes"].astype(np.float32, "C"),
            np.diag(_KEY_NOISE / (np.abs(stored["variances"]) + 1e-9)).astype(np.float32), self.alpha)
        self._blocks = 0
        for block in stored["grown"][-BLOCKS:]:
            self.grow(block)

    def __len__(self) -> int:
        """The number of snippets."""
        return int(self.library.cell_starts[-1])

    @classmethod
    def fit(cls, motions: Iterable[Motion], kernel: str = "anisotropic", bandwidth: float | str = "nearest", *,
            mirrored: bool = True, speeds: Sequence[float] | None = None,
            base: "MotionPrior | None" = None, progress: Progress | None = None) -> "MotionPrior":
        """Learn from clips at any frame rates. `kernel` and `bandwidth` are those of `KernelDensity`.

        mirrored: add each clip with left and right exchanged.
        speeds: at which each clip is played; by default `SPEEDS` for under `FEW_SECONDS` of motion, and otherwise 1.
        base: a prior whose motion is kept as well.
        """
        from kde_tracker.density.kde import KernelDensity

        density = KernelDensity(kernel, bandwidth, scale=1.0, neighbours=NEIGHBOURS, manifold=0)
        stored, anchors = _training_rows(motions, mirrored, speeds)
        if base is not None:
            anchors = np.concatenate([np.sort(base._stored["anchors"]), anchors + len(base._stored["rows"])])
            stored = np.concatenate([base._stored["rows"], stored])
        rows = _summed(stored)
        density.fit(snippets(rows, anchors), progress)
        anchors = anchors[density.rows_].astype(np.int32)
        past = histories(rows, anchors)
        mean, axes, variances = principal_axes(past)
        keys = (past - mean.astype(np.float32)) @ axes.astype(np.float32)
        centres, cells = split_into_cells(keys)
        order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=len(centres))
        return cls({"rows": stored, "anchors": anchors[order], "ends": anchors[density.kernels_.ends[order]],
                    "lengths": density.kernels_.lengths[order].astype(np.float16), "mean": mean,
                    "keys": keys[order].astype(np.float16), "centres": centres[sizes > 0],
                    "cell_sizes": sizes[sizes > 0], "axes": axes.T, "variances": variances,
                    "bandwidth": np.array(density.bandwidth_), "alpha": np.array(density.alpha_),
                    "angle_names": np.array(ANGLE_NAMES),
                    "grown": np.zeros((0, BLOCK_ROWS, CHANNELS), np.float32) if base is None else base._grown()})

    @classmethod
    def load(cls, path: str | Path) -> "MotionPrior":
        stored = load_archive(path, "prior", FORMAT_VERSION)
        if stored["angle_names"].tolist() != list(ANGLE_NAMES):
            raise InputError(f"{path} was fitted to another skeleton; make it again with 'kde-tracker prior fit'")
        if not _is_sound(stored):
            raise InputError(f"{path} is damaged: its arrays do not fit together; make it again")
        return cls({name: array for name, array in stored.items() if name not in ("kind", "format_version")})

    @classmethod
    def default(cls) -> "MotionPrior":
        """A fresh copy of the shipped prior."""
        return cls.load(MODELS / "prior.npz")

    def _grown(self) -> Array:
        """The blocks that have joined, oldest first."""
        blocks = self.library.rows[len(self._stored["rows"]):].reshape(BLOCKS, BLOCK_ROWS, CHANNELS)
        return blocks[np.arange(max(self._blocks - BLOCKS, 0), self._blocks) % BLOCKS]

    def save(self, path: str | Path) -> None:
        """Store the prior, with all that has joined it."""
        save_archive(path, "prior", FORMAT_VERSION, {**self._stored, "grown": self._grown()})

    def copy(self) -> "MotionPrior":
        """A prior that grows apart from this one."""
        return MotionPrior({**self._stored, "grown": self._grown()})

    def grow(self, block: Array) -> None:
        """Add the snippets of (BLOCK_ROWS, CHANNELS) rows, unless all repeat grown ones, as standing does."""
        library, slot = self.library, self._blocks % BLOCKS
        keys = (histories(block, _BLOCK_ANCHORS) - library.mean) @ library.axes.T
        grown = library.keys[self.trained:library.cell_starts[-1]]
        if ((keys[:, None] - grown) ** 2).sum(axis=2).min(axis=1, initial=np.inf).max() < _SAME_KEY**2:
            return
        first_row, first = len(self._stored["rows"]) + slot * BLOCK_ROWS, self.trained + slot * BLOCK_SNIPPETS
        kernels, anchors = slice(first, first + BLOCK_SNIPPETS), first_row + _BLOCK_ANCHORS
        library.rows[first_row:first_row + BLOCK_ROWS] = block
        library.anchors[kernels], library.keys[kernels] = anchors, keys
        rank = library.ends.shape[1]  # a tracked snippet's neighbours are those just before and after it
        library.ends[kernels] = anchors[:, None] + np.where(np.arange(rank) % 2, 1, -1)
        library.lengths[kernels] = 0.5 * (np.arange(rank) < 2)
        self._blocks += 1
        library.cell_starts[-1] = self.trained + BLOCK_SNIPPETS * min(self._blocks, BLOCKS)


def _is_sound(stored: Archive) -> bool:
    """Whether compiled code, which checks no bounds, can safely read these arrays."""
    if stored["ends"].ndim != 2 or 0 in (stored["rows"].ndim, stored["centres"].ndim, stored["grown"].ndim):
        return False
    (count, rank), rows, cells = stored["ends"].shape, len(stored["rows"]), len(stored["centres"])
    whole = {"rows": (rows, CHANNELS), "anchors": (count,), "ends": (count, rank), "cell_sizes": (cells,)}
    real = {"lengths": (count, rank), "keys": (count, KEY_LENGTH), "centres": (cells, KEY_LENGTH), "bandwidth": (),
            "mean": (HISTORY_SIZE,), "axes": (KEY_LENGTH, HISTORY_SIZE), "variances": (KEY_LENGTH,), "alpha": (),
            "grown": (len(stored["grown"]), BLOCK_ROWS, CHANNELS)}
    return bool(
        all(stored[name].shape == shape and stored[name].dtype.kind == "i" for name, shape in whole.items())
        and all(stored[name].shape == shape and stored[name].dtype.kind == "f" and np.isfinite(stored[name]).all()
                for name, shape in real.items())
        and count > 0 and rank <= 64 and stored["alpha"] > 0 and stored["cell_sizes"].sum() == count
        and all(((stored[name] >= low) & (stored[name] <= high)).all() for name, low, high in (
            ("anchors", BEFORE, rows - 1 - AFTER), ("ends", BEFORE, rows - 1 - AFTER), ("cell_sizes", 1, count))))
