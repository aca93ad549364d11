"""The experiments that need no images."""

import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, thread_time

import numpy as np
from scipy.signal import find_peaks, lfilter

from benchmarks.prior.data import Data, Row
from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion, Pose
from kde_tracker.density.kde import KernelDensity
from kde_tracker.motion.clips import ANGLE, SIDES, resample
from kde_tracker.motion.forecast import MotionHistory
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.motion.snippets import AFTER, BEFORE, RATE, snippets
from kde_tracker.motion.synthesis import synthesise
from kde_tracker.synthetic.motion import random_motion

HINGES = [ANGLE[side + name] for side in SIDES for name in ("knee_flexion", "elbow_flexion")]
HELIX_NOISE = 0.03


def _helix(along: Array) -> Array:
    return np.column_stack([np.cos(4 * np.pi * along), np.sin(4 * np.pi * along), along])


def _overlap(first: tuple[Array, Array], second: tuple[Array, Array]) -> float:
    """The integral of the product of two even mixtures of Gaussians, each given as means and covariances."""
    apart, covariances = first[0][:, None] - second[0], first[1][:, None] + second[1]
    squares = (apart * np.linalg.solve(covariances, apart[..., None])[..., 0]).sum(axis=-1)
    return float((np.exp(-squares / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariances))).mean())


def helix_error(density: KernelDensity, seed: int) -> float:
    """The integrated squared error, in closed form, of `density` fitted to 100 noisy points of the helix."""
    rng = np.random.default_rng(seed)
    truth = _helix((np.arange(400) + 0.5) / 400), np.tile(HELIX_NOISE**2 * np.eye(3), (400, 1, 1))
    found = density.fit(_helix(rng.random(100)) + rng.normal(0, HELIX_NOISE, (100, 3))).covariances()
    return _overlap(truth, truth) + _overlap(found, found) - 2 * _overlap(found, truth)


def helix(_: Data) -> Iterator[Row]:
    isotropic, chosen, plain = (
        np.array([helix_error(KernelDensity(kernel, "leave-one-out", scale=1, manifold=manifold), seed)
                  for seed in range(20)])
        for kernel, manifold in (("isotropic", None), ("anisotropic", None), ("anisotropic", 0)))
    for name, paper, errors in (("Fig. 1, helix: integrated squared error, anisotropic over isotropic", "0.76", chosen),
                                ("the same with `manifold=0`, the paper's kernel", "", plain)):
        yield name, paper, f"{(errors / isotropic).mean():.2f} ± {(errors / isotropic).std():.2f}"


def strides(motions: list[Motion]) -> Array:
    """Each stride's range of knee flexion (degrees) and duration (seconds), from one swing's peak to the next."""
    found = []
    for motion in motions:
        for side in SIDES:
            knee = np.degrees(motion.angles[:, ANGLE[side + "knee_flexion"]])
            peaks = find_peaks(knee, height=0.7 * knee.max(), distance=0.4 * motion.fps)[0]
            found += [(np.ptp(knee[start:stop]), (stop - start) / motion.fps)
                      for start, stop in np.column_stack([peaks[:-1], peaks[1:]])]
    return np.array(found)


def synthesis(data: Data) -> Iterator[Row]:
    start = data.trials("09_01")
    made = strides([synthesise(data.prior("running"), 60, 120, start[0])])
    (amplitude, period), worst = strides(start).mean(axis=0), np.abs(made / strides(start).mean(axis=0) - 1).max(axis=0)
    yield ("Fig. 2, 60 s of running that goes on from 09_01", "cyclic",
           f"{len(made) // 2} strides; knee range within {worst[0]:.0%} of the trial's {amplitude:.0f}°, period within "
           f"{worst[1]:.0%} of its {period:.2f} s")


def _noisy(motion: Motion, degrees: float) -> list[Pose]:
    """The poses with errors that last a few frames, as a tracker's do."""
    noise = lfilter([0.8], [1, -0.6], np.random.default_rng(0).standard_normal(motion.angles.shape), axis=0)
    return [motion.pose(frame)._replace(angles=angles)
            for frame, angles in enumerate(motion.angles + np.radians(degrees) * noise)]


def _forecast_errors(prior: MotionPrior | None, motions: list[Motion]) -> str:
    """Knee and elbow errors 1 and 15 frames ahead, at 60 fps, from a history with 1 degree of noise."""
    errors = []
    for motion in (resample(motion, 60) for motion in motions):
        poses, history = _noisy(motion, 1), MotionHistory(prior or MotionPrior.default())
        for frame, pose in enumerate(poses[:-15]):
            history.append(frame / 60, pose)
            if frame >= 20 and frame % 3 == 0:
                guesses = [history.forecast((frame + ahead) / 60).pose.angles if prior else
                           pose.angles + ahead * (pose.angles - poses[frame - 1].angles) for ahead in (1, 15)]
                errors.append(np.abs(guesses - motion.angles[[frame + 1, frame + 15]])[:, HINGES].mean(axis=1))
    return "{:.1f}°, {:.1f}°".format(*np.degrees(np.mean(errors, axis=0)))


def prediction(data: Data) -> Iterator[Row]:
    for gait, trials in (("running", ["127_03", "127_06", "127_07", "127_08"]), ("walking", ["09_12", "05_01"])):
        priors = {"default": data.prior("default"), gait: data.prior(gait),
                  "isotropic": data.prior(gait, "isotropic"), "constant velocity": None}
        yield (f"forecast 1 and 15 frames ahead, {gait} people not in the prior", "",
               "; ".join(f"{name} {_forecast_errors(prior, data.trials(*trials))}" for name, prior in priors.items()))


def sublinear(data: Data) -> Iterator[Row]:
    rng, prior = np.random.default_rng(0), data.prior("default")
    table = rng.permutation(snippets(prior.library.rows, prior.library.anchors[:len(prior)]))
    cloud = rng.standard_normal((100_100, 3))
    for name, points, scale in (("the default's snippets", table, 1.0), ("100,000 normal points in 3-D", cloud, None)):
        density = KernelDensity(scale=scale).fit(points[100:])
        scores, seconds = [], []
        density.score_samples(points[:1])
        for density.exact in (False, True):
            began = perf_counter()
            scores.append(density.score_samples(points[:100]))
            seconds.append(perf_counter() - began)
        error = np.abs(scores[0] - scores[1])
        yield (f"`KernelDensity` against its exact sum, on {name}", "future work",
               f"log density off by {error.mean():.3f} (at most {error.max():.2f}); {seconds[1] / seconds[0]:.0f} "
               "times as fast")
    motion, apart = resample(data.trials("09_12")[0], RATE), []
    histories = MotionHistory(prior), MotionHistory(prior, exhaustive=True)
    for frame, pose in enumerate(_noisy(motion, 1)):
        for history in histories:
            history.append(frame / RATE, pose)
        apart.append(np.abs(np.subtract(*(history.forecast((frame + 1) / RATE).pose.angles for history in histories))))
    yield "forecast against an exhaustive search", "", f"{np.degrees(np.mean(apart, axis=0)[HINGES].mean()):.3f}° apart"


def _fit(count: int, path: Path) -> tuple[float, float]:
    """Fit about `count` snippets of generated motion; the seconds that it took, and this process's peak in GB."""
    rng = np.random.default_rng(1)
    motions = [random_motion(rng, (250 + BEFORE + AFTER) / RATE, RATE) for _ in range(count // 500)]
    began = perf_counter()
    MotionPrior.fit(motions, speeds=[1]).save(path)
    return perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _frame_cost(prior: MotionPrior, poses: list[Pose]) -> float:
    """Mean milliseconds to add a pose, grow and forecast; the best of three passes."""
    passes = []
    for _ in range(3):
        history, began = MotionHistory(prior.copy()), thread_time()
        for frame, pose in enumerate(poses):
            history.append(frame / RATE, pose, confident=True)
            history.forecast((frame + 1) / RATE)
        passes.append(1000 * (thread_time() - began) / len(poses))
    return min(passes)


def cost(data: Data) -> Iterator[Row]:
    poses, costs = _noisy(resample(data.trials("14_20")[0], RATE), 1), []
    with TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, gigabytes = pool.submit(_fit, count, Path(folder, "prior.npz")).result()
            prior = MotionPrior.load(Path(folder, "prior.npz"))
            costs.append(f"{_frame_cost(prior, poses):.3f} ms with {len(prior):,} snippets")
    yield "prior cost per frame", "future work", "; ".join(costs)
    yield f"fitting {len(prior):,} snippets", "", f"{seconds:.0f} s, {gigabytes:.1f} GB"
    began = thread_time()
    prior = MotionPrior.default()
    yield f"loading the default, {len(prior):,} snippets", "", f"{1000 * (thread_time() - began):.0f} ms"
