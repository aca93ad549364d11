"""The boosting-like choice of experts (section 5): a small part of a database that votes nearly as well as all of it.

An expert is a subset of the patches. Training patches serve as queries, with their own image left out, and the
mixture is grown to raise the sum of the log densities that they give to their true poses (eq. 9).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.voting.database import PatchDatabase

ROUNDS = 30
CANDIDATES = 20  # subsets drawn in each round, of which the best is kept
NEIGHBOURS = 40  # of each query: wide enough that a tenth of the patches still holds some of them
MOST_QUERIES = 200_000
PRIOR_TRIALS = 3  # counted as misses, so that a patch is not chosen for one lucky vote
GREED = 4.0  # subsets are drawn with chances that grow as this power of each patch's own gain


class Expert(NamedTuple):
    rows: Array  # its patches in the database
    merit: float  # A in the paper: the mean density of its votes at the true poses


class Trials(NamedTuple):
    """The votes that training patches get from patches of other images."""

    rows: Array  # (queries, neighbours): the voting patches, or -1
    misses: Array  # (queries, neighbours): the squared distance from the true pose, in the vote's deviations
    squares: Array  # (queries, neighbours): the squared distance between the codes


def hold_trials(database: PatchDatabase, sources: Array, queries: Array, neighbours: int) -> Trials:
    """Vote for the patches `queries` of `database` itself. `sources` names the image of each of its examples."""
    parts, even = [], replace(database, tolerance=np.inf)
    for batch in np.array_split(queries, 1 + len(queries) * neighbours // 20_000):
        squares, rows = database.search(database.codes[batch], neighbours, database.sites_of(batch))
        own = database.examples[batch]
        rows[(database.gates[rows] == 0) | (sources[database.examples[rows]] == sources[own, None])] = -1
        votes = even.cast(database.patches.take(batch), squares, rows)
        errors = votes.kernels.centres - database.poses[own].transpose(1, 2, 0)[:, :, votes.voters]
        misses = np.full(rows.shape, np.inf, np.float32)
        precisions = votes.kernels.precisions  # they also say how much each point of a vote counts
        misses[rows >= 0] = (np.einsum("pcn,pcn->pn", errors, errors) * precisions**2).sum(axis=0) / precisions.sum(0)
        parts.append((rows, misses, squares))
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def grow_experts(database: PatchDatabase, sources: Array, size: int, rng: np.random.Generator) -> Iterator[Expert]:
    """Yield experts of `size` patches each, until the database is used up."""
    from scipy.sparse import csr_matrix

    count = len(database.codes)
    trials = hold_trials(database, sources, np.sort(rng.permutation(count)[:MOST_QUERIES]), NEIGHBOURS)
    cast = trials.rows >= 0
    queries, rows = np.nonzero(cast)[0], trials.rows[cast]
    # Each query's kernel is as wide as its best tenth of votes miss. One width for all would favour typical poses.
    widths = np.sort(trials.misses, axis=1)[np.arange(len(cast)), cast.sum(axis=1) // 10]
    values = np.exp(-trials.misses[cast] / (widths[queries] + 1e-6))
    tried = np.bincount(rows, minlength=count) + PRIOR_TRIALS
    hits = csr_matrix((values / tried[rows], (rows, queries)), shape=(count, len(cast)))
    merits = np.asarray(hits.sum(axis=1)).ravel() + 1e-6
    density, free = np.full(len(cast), hits.data.sum() / max(len(values), 1) + 1e-9), np.ones(count, bool)
    while free.any():
        # 1 / density is the slope of eq. 9: as in AdaBoost, queries that are still served badly count most.
        pool = np.flatnonzero(free)
        scores = GREED * np.log((hits @ (1 / density))[pool] + 1e-9)
        shortlist = np.argsort(-scores)[:10 * size]
        draws = [pool[shortlist[np.argsort(-scores[shortlist] - rng.gumbel(size=len(shortlist)))[:size]]]
                 for _ in range(CANDIDATES)]
        added = [np.asarray(hits[draw].sum(axis=0)).ravel() for draw in draws]
        best = int(np.argmax([np.log(density + addition).sum() for addition in added]))
        density += added[best]
        free[draws[best]] = False
        yield Expert(draws[best], float(merits[draws[best]].mean()))


def mixture(database: PatchDatabase, experts: list[Expert]) -> PatchDatabase:
    """The experts' patches as one database, each gated by its expert's share of the merits (eq. 6)."""
    merits = np.array([expert.merit for expert in experts])
    rows = np.concatenate([expert.rows for expert in experts])
    gates = np.repeat(merits / merits.mean(), [len(expert.rows) for expert in experts])
    order = np.argsort(rows)
    return database.subset(rows[order], (gates * database.gates[rows])[order].astype(np.float32))


def boost(database: PatchDatabase, share: float, sources: Array | None = None, seed: int = 0) -> PatchDatabase:
    """Keep `share` of the patches. `sources` names the image of each example, if several come from one."""
    sources = np.arange(len(database.poses)) if sources is None else sources
    kept = max(1, int(share * len(database.codes)))
    rounds = min(ROUNDS, kept)
    growing = grow_experts(database, sources, kept // rounds, np.random.default_rng(seed))
    return mixture(database, [expert for _, expert in zip(range(rounds), growing, strict=False)])


def calibrated(database: PatchDatabase, sources: Array, sharpness: float) -> PatchDatabase:
    """Set the tolerance so that a typical nearest neighbour from another image weighs exp(-sharpness)."""
    queries = np.linspace(0, len(database.codes) - 1, min(2000, len(database.codes))).astype(int)
    trials = hold_trials(database, sources, queries, 16)
    squares = np.where(trials.rows >= 0, trials.squares, np.inf).min(axis=1)
    squares = squares[np.isfinite(squares)]
    return replace(database, tolerance=max(float(np.median(squares)), 1.0) / sharpness) if len(squares) else database


def gated(database: PatchDatabase, clutter: Array) -> PatchDatabase:
    """Gate each patch by how often it votes well when it is called on, by other images or by `clutter` descriptors."""
    count = len(database.codes)
    queries = np.linspace(0, count - 1, min(MOST_QUERIES, count)).astype(int)
    trials = hold_trials(database, np.arange(len(database.poses)), queries, 12)
    rows, misses = trials.rows[trials.rows >= 0], trials.misses[trials.rows >= 0]
    lured = database.search(database.projection.encode(clutter), 12)[1] if len(clutter) else np.empty(0, int)
    hits = np.bincount(rows, np.exp(-misses / 2), count)
    tried = np.bincount(np.append(rows, lured[lured >= 0]), minlength=count)
    gates = (hits + 0.1 * PRIOR_TRIALS) / (tried + PRIOR_TRIALS)
    return replace(database, gates=(gates**2).astype(np.float32))
