"""Generated people: 20 joints in 3-D under a shift, against regression (Fig. 7), and two people in clutter (Fig. 8)."""

from functools import partial
from itertools import product

import cv2
import numpy as np

from benchmarks.voter.report import Report, timed
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.surface import REGIONS, Body, surface_model
from kde_tracker.geometry.camera import LEVEL_ROTATION, Camera, project_points
from kde_tracker.geometry.raster import rasterise
from kde_tracker.render.modes import draw_modes
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.voting.descriptors import edges
from kde_tracker.voting.fitting import fit_voter
from kde_tracker.voting.patches import Patches, Pyramid
from kde_tracker.voting.voter_settings import VoterSettings

SIZE, DISTANCE, PIXEL_SIZE = (480, 360), 6.0, 0.008  # pixels; metres; metres per pixel at the person
FRAMES, FPS, TESTED = 500, 30.0, 50
ACTIVITIES = ("circling", "exercising", "gesturing")
SHIFTS = (0, 2, 5, 10, 20, 40)  # pixels
SETTINGS = VoterSettings(mapping="space", pixel_size=PIXEL_SIZE)


def sequence(activity: str, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shaded grey images of one person, centred on black, and the joints from the pelvis along the image's axes."""
    body, motion, model = Body.random(rng), random_motion(rng, FRAMES / FPS, FPS, activity), surface_model()
    greys = rng.uniform(60, 250, len(REGIONS))[model.regions[model.faces[:, 0]]]
    focal = 2 * DISTANCE / PIXEL_SIZE  # drawn at twice the size, for smooth edges
    matrix = np.array([[focal, 0, SIZE[0] - 0.5], [0, focal, SIZE[1] - 0.5], [0, 0, 1]])
    camera = Camera("", (2 * SIZE[0], 2 * SIZE[1]), matrix, translation=np.array([0, 0, DISTANCE]))
    images, joints = [], []
    for pose in map(motion.pose, range(len(motion))):
        vertices, seen = body.vertices(pose) - pose.position, np.full(camera.size[::-1], -1, np.int32)
        rasterise(project_points(camera.packed, vertices), model.faces, np.full(seen.shape, np.inf, np.float32), seen)
        corners = vertices[model.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        light = normals @ [0.7, 0.4, 0.6] / (np.linalg.norm(normals, axis=1) + 1e-12)
        shades = np.append(greys * (0.45 + 0.55 * np.clip(light, 0, 1)), 0).astype(np.uint8)
        images.append(cv2.resize(shades[seen], SIZE, interpolation=cv2.INTER_AREA))
        joints.append((joint_centres(pose, body.proportions) - pose.position) @ LEVEL_ROTATION.T)
    return np.array(images), np.array(joints)


def shifted(image: Array, shift: Array) -> Array:
    return cv2.warpAffine(image, np.column_stack([np.eye(2), shift]), image.shape[::-1])


class WeightedRegression:
    """Locally weighted linear regression from edge histograms over a fixed window, as the paper's baseline.

    Its neighbour count and ridge are those with the least leave-one-out error on the training frames.
    """

    def __init__(self, images: Array, poses: Array) -> None:
        self._features, self._poses = np.array([self._describe(image) for image in images]), poses
        self._choice = min(product((3, 6, 12, 24), (0.01, 0.1, 1, 100)), key=lambda choice: sum(
            np.linalg.norm(self._regress(self._features[i], *choice, skipped=1) - poses[i], axis=1).mean()
            for i in range(0, len(poses), 8)))

    @staticmethod
    def _describe(image: Array) -> Array:
        steps = np.array([[x, y] for x in (-1, 0, 1) for y in (-1, 0, 1)])
        return edges(Pyramid(image), Patches(np.divide(SIZE, 2) + 80 * steps, np.full(9, 120.0))).ravel()

    def _regress(self, features: Array, count: int, ridge: float, skipped: int = 0) -> Array:
        squares = np.square(self._features - features).sum(axis=1)
        rows = np.argsort(squares)[skipped:skipped + count]
        weights = np.exp(-squares[rows] / (squares[rows[0]] + 1e-9))
        weights /= weights.sum()
        middle, mean = weights @ self._features[rows], np.tensordot(weights, self._poses[rows], 1)
        near = (self._features[rows] - middle) * np.sqrt(weights)[:, None]
        gram = near @ near.T
        mix = np.linalg.solve(gram + (ridge * gram.trace() / count + 1e-9) * np.eye(count), near @ (features - middle))
        return mean + np.tensordot(mix * np.sqrt(weights), self._poses[rows] - mean, 1)

    def predict(self, image: Array) -> Array:
        return self._regress(self._describe(image), *self._choice)


def shift(report: Report) -> None:
    rng, errors = np.random.default_rng(1), []
    for activity in ACTIVITIES:
        images, joints = sequence(activity, rng)
        tested, trained = np.split(rng.permutation(FRAMES), [TESTED])
        voter = fit_voter(images[trained], joints[trained], SETTINGS)
        regression = WeightedRegression(images[trained], joints[trained])
        for frame in tested:
            turn = rng.uniform(0, 2 * np.pi)
            moves = np.outer(SHIFTS, [np.cos(turn), np.sin(turn)])
            views = [shifted(images[frame], move) for move in moves]
            truth = joints[frame] + PIXEL_SIZE * np.pad(moves, ((0, 0), (0, 1)))[:, None]
            regressed = np.array([regression.predict(view) for view in views])
            voted = np.array([voter.predict(view, 1)[0].pose for view in views])
            errors.append(np.linalg.norm([voted - truth, regressed - truth, regressed - joints[frame]], axis=3))
    means = 1e3 * np.mean(errors, axis=(0, 3))
    curves = dict(zip(("voter", "regression", "regression, from the pelvis"), means, strict=True))
    for name, curve in curves.items():
        report.row(f"3-D joints shifted by {SHIFTS} px, {name}, mm", " ".join(f"{error:.1f}" for error in curve))
    report.row("largest change of the voter's error", f"{np.abs(curves['voter'] / curves['voter'][0] - 1).max():.1%}",
               "flat")
    report.plot("shift", "shift, pixels", "mean joint error, mm", SHIFTS, curves)


def clutter(size: tuple[int, int], rng: np.random.Generator) -> Array:
    """Overlapping boxes, discs and bars of every size and grey."""
    image = np.full(size[::-1], 128, np.uint8)
    for extent in np.sort(rng.uniform(0.002, 1, size[0] * size[1] // 700) ** -0.5)[::-1] * 9:
        corner, grey = rng.integers(0, size), (int(rng.integers(256)),)
        start, end = corner.tolist(), (corner + rng.normal(0, extent, 2)).astype(int).tolist()
        kind = rng.integers(3)
        if kind == 0:
            cv2.rectangle(image, start, end, grey, -1)
        elif kind == 1:
            cv2.circle(image, start, int(extent / 2), grey, -1, cv2.LINE_AA)
        else:
            cv2.line(image, start, end, grey, int(extent / 6) + 1, cv2.LINE_AA)
    return image


def pasted(background: Array, person: Array, move: Array) -> Array:
    """`person`, moved from the middle of `background`."""
    offset = (np.subtract(background.shape, person.shape) / 2)[::-1] + move
    layer = cv2.warpAffine(person, np.column_stack([np.eye(2), offset]), background.shape[::-1])
    return np.where(layer > 20, layer, background)


def two_people(report: Report) -> None:
    """Each scene has other people, motions and clutter. The defaults were chosen on the first two."""
    for seed in (2, 3, 4):
        _two_people(report, seed)


def _two_people(report: Report, seed: int) -> None:
    """Each person is trained on alone, before other clutter; the test frames are held out."""
    rng = np.random.default_rng(seed)
    people = [sequence(activity, rng) for activity in ACTIVITIES[:2]]
    tested, trained = np.split(rng.permutation(FRAMES), [2 * TESTED])
    alone = [pasted(clutter(SIZE, rng), image, np.zeros(2)) for images, _ in people for image in images[trained]]
    voter = fit_voter(alone, np.concatenate([joints[trained] for _, joints in people]), SETTINGS)
    scenes, truths = [], []
    for frames in zip(tested, rng.permutation(tested), strict=True):
        scene = clutter((960, 720), rng)
        for (images, joints), frame, side in zip(people, frames, rng.permutation([-1, 1]), strict=True):
            move = np.array([side * rng.uniform(70, 350), rng.uniform(-180, 180)])
            scene = pasted(scene, images[frame], move)
            truths.append(joints[frame] + PIXEL_SIZE * np.append(move, 0))
        scenes.append(scene)
    picture = draw_modes(scenes[0], voter, voter.predict(scenes[0], 2))
    cv2.imwrite(str(report.folder / f"two-people-{seed}.png"), picture)
    found = np.array([[mode.pose for mode in voter.predict(scene, 2)] for scene in scenes])
    misses = found[:, None] - np.reshape(truths, (len(scenes), 2, 1, -1, 3))  # scene, person, mode, joint, axis
    gaps = np.linalg.norm(misses.mean(axis=3), axis=3).min(axis=2)
    errors = np.linalg.norm(misses, axis=4).mean(axis=3).min(axis=2)
    report.row(f"two people in clutter, seed {seed}: the top two modes are centred within 250 mm of one each",
               f"{(gaps < 0.25).all(axis=1).mean():.0%} of frames", "two modes")
    report.row("  each person", ", ".join(f"{share:.0%}" for share in (gaps < 0.25).mean(axis=0)))
    report.row("  with a mean joint error below 150 mm for both", f"{(errors < 0.15).all(axis=1).mean():.0%}")
    report.row("  time per 960x720 view", timed(partial(voter.predict, most=2), scenes[:40]), "seconds")
