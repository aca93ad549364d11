"""Build models/prior.npz from generated motion and the clips of `training.motion_clips`.

    micromamba create -p DIR -c conda-forge --no-deps gazebo=11
    python -m training.motion_prior DIR/share/gazebo-11/media/models
"""

import argparse
from pathlib import Path

import numpy as np

from kde_tracker.archive import MODELS
from kde_tracker.body.pose import Motion
from kde_tracker.motion.clips import excerpt, mirror, resample
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.motion.snippets import RATE
from kde_tracker.synthetic.motion import ACTIVITIES, SHARES, random_motion
from training.motion_clips import GAIT_CLIPS, recorded_clips

GENERATED_SECONDS = 1450
# A steady gait repeats itself, so many short clips in different styles teach more than a few long ones.
CLIP_SECONDS = {"walking": 1.7, "running": 1.3, "circling": 1.7, "marching": 1.7, "walking_busy": 2.0,
                "backing": 1.7, "crawling": 2.5}
OTHER_SECONDS = 5.5


def generated(rng: np.random.Generator, seconds: float) -> list[Motion]:
    clips = []
    for activity, share in zip(ACTIVITIES, SHARES, strict=True):
        length = CLIP_SECONDS.get(activity, OTHER_SECONDS)
        clips += [random_motion(rng, length, RATE, activity) for _ in range(round(share * seconds / length))]
    return clips


def looped(cycle: Motion) -> Motion:
    """One straight stride, played one and a half times so that no phase lacks a snippet."""
    stride = 2 * cycle.positions[-1] - cycle.positions[-2] - cycle.positions[0]
    more = excerpt(cycle, 0, len(cycle) // 2)
    return Motion(np.vstack([cycle.positions, more.positions + stride * [1, 1, 0]]),
                  np.vstack([cycle.rotations, more.rotations]), np.vstack([cycle.angles, more.angles]), cycle.fps)


def restyled(clip: Motion, size: float, speed: float) -> Motion:
    """The gait with every swing, and the travel, `size` times as large."""
    mean = clip.angles.mean(axis=0)
    return resample(Motion(clip.positions * [size, size, 1], clip.rotations, mean + size * (clip.angles - mean),
                           clip.fps), RATE, speed)


def training_clips(gazebo: Path) -> list[Motion]:
    recorded = recorded_clips(gazebo)
    recorded["walk"] = looped(recorded["walk"])
    clips = [restyled(recorded[name], size, speed * size**0.4) for name in GAIT_CLIPS for size in (0.8, 1, 1.2)
             for speed in (0.93, 1.03, 1.13)] + [clip for name, clip in recorded.items() if name not in GAIT_CLIPS]
    return clips + [mirror(clip) for clip in clips] + generated(np.random.default_rng(0), GENERATED_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gazebo", type=Path, help="Gazebo's media/models folder.")
    parser.add_argument("--out", type=Path, default=MODELS / "prior.npz")
    arguments = parser.parse_args()
    prior = MotionPrior.fit(training_clips(arguments.gazebo), mirrored=False)
    prior.save(arguments.out)
    print(f"{arguments.out}: {len(prior)} snippets, bandwidth {prior.bandwidth:.3f}")


if __name__ == "__main__":
    main()
