import cv2
import numpy as np
import pytest
from scipy.stats import multivariate_t

from kde_tracker.appearance import colours
from kde_tracker.appearance.background import Background, estimate_background
from kde_tracker.appearance.change import ChangeDetector
from kde_tracker.appearance.clutter import Sieve
from kde_tracker.appearance.foreground import sample_foreground
from kde_tracker.appearance.layers import EMPTY, draw_body, entry_of, layers_around
from kde_tracker.appearance.lines import Stage, find_outline, read_lines
from kde_tracker.appearance.palette import Palettes
from kde_tracker.appearance.parts import N_REGIONS, N_SEGMENTS, body_parts
from kde_tracker.appearance.surroundings import NO_COLOURS, Surroundings
from kde_tracker.body.pose import standing
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.body.pulls import DIRECTION, DISTANCE, WEIGHT
from kde_tracker.body.skinning import vertex_normals
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import project_points
from kde_tracker.tracking.warm_up import stand

CAMERA, ROOM, IMAGE, _, _ = stand()
VERTICES = Body().vertices(standing()._replace(angles=REST_ANGLES))


def evidence_of(image, room, palettes=None):
    background, palettes, image = Background(room), palettes or Palettes(1, 1), image.view()
    image.flags.writeable = False
    background.follow_light(image)
    return colours.Evidence(CAMERA.packed, image, background.room, background.light, background.noise, colours.SHADOWS,
                            NO_COLOURS, 1.0, palettes.counts[0], palettes.scales[0])


def drawn(vertices):
    projected = project_points(CAMERA.packed, vertices)
    layers = layers_around(projected, CAMERA.packed)
    draw_body(layers, projected, body_parts(), 0)
    return projected, layers, vertex_normals(vertices, body_parts().faces)


def textured(seed, size=(240, 320)):
    return cv2.resize(np.random.default_rng(seed).integers(60, 200, (30, 40, 3), np.uint8), size[::-1])


def test_the_room_likelihood_is_a_student_match_plus_a_shadow():
    rng, room = np.random.default_rng(0), np.array([90.0, 140, 120])
    image = np.full((64, 64, 3), room, np.uint8)
    image[0] = room * rng.uniform(0.3, 1.2, (64, 1)) + rng.normal(0, 4, (64, 3))
    evidence = evidence_of(image, np.full_like(image, room))._replace(light=np.ones((8, 8, 3), np.float32), noise=3.0)
    found = colours.read_pixels(evidence, np.array([range(64), [0] * 64], np.float32)).as_room
    length = np.linalg.norm(room)
    along = image[0] @ room / length
    across = np.linalg.norm(image[0] - np.outer(along, room / length), axis=1)
    match = multivariate_t(np.zeros(3), np.diag([36, 9, 9]), 5).pdf(np.c_[along - length, across, 0 * across])
    shadow = multivariate_t(np.zeros(2), 13.5 * np.eye(2), 4).pdf(np.c_[across, 0 * across]) / (length / 2 + 20)
    darker = (length / 2 < along) & (along < length)
    assert found == pytest.approx(match + colours.SHADOWS * shadow * darker, rel=0.05)


def test_shadows_and_exposure_are_not_foreground_but_a_person_is():
    room = textured(0)
    image = room * np.array([1.25, 1.2, 1.1])
    image[200:, :100] *= 0.7
    image[50:150, 140:180] = 20, 20, 230
    foreground, _ = sample_foreground(evidence_of(image.round().astype(np.uint8), room), 240, 320)
    expected = np.zeros((240, 320), bool)
    expected[50:150, 140:180] = True
    assert np.mean((foreground > 127) != expected) < 0.002


def test_learned_colours_speak_for_the_body_and_strange_ones_say_nothing():
    palettes = Palettes(1, 1)
    palettes.learn(0, 0, evidence_of(IMAGE, ROOM, palettes), drawn(VERTICES)[1],
                   np.ones((N_SEGMENTS, N_REGIONS), bool), 1, 10)
    image = ROOM.copy()
    image[0, :2] = IMAGE[120, 160], (0, 255, 0)
    places = np.array([[0, 1, 2, -5], [0, 0, 0, 0]], np.float32)
    evidence = evidence_of(image, ROOM, palettes)
    ratios = colours.covering_ratios(evidence, colours.read_pixels(evidence, places),
                                     np.full(4, entry_of(0, 5), np.int32), np.full(4, EMPTY, np.int32))
    assert ratios == pytest.approx([colours.MAX_RATIO, 1, 1 / colours.MAX_RATIO, 1], rel=0.1)


@pytest.mark.parametrize("shift", [(0, 0.02, 0), (0, -0.015, 0.02)])
def test_lines_measure_how_far_the_body_is_off(shift):
    vertices, evidence = VERTICES - shift, evidence_of(IMAGE, ROOM)
    projected, layers, normals = drawn(vertices)
    outline = find_outline(vertices, normals, projected, body_parts(), evidence, layers, 0)
    pulls = read_lines(outline, vertices, body_parts(), evidence, layers, 0, Stage(0.01, 14, 0.005, 1, 0.0))
    directions = pulls[:, DIRECTION + 1:DIRECTION + 3]
    weighted = directions.T * pulls[:, WEIGHT]
    assert np.linalg.solve(weighted @ directions, weighted @ pulls[:, DISTANCE]) == pytest.approx(shift[1:], abs=0.005)


def test_the_surroundings_stand_in_for_a_background_that_no_longer_matches():
    layers, moved = drawn(VERTICES)[1], np.where(IMAGE == ROOM, np.uint8((60, 150, 60)), IMAGE)
    kept, lost = Surroundings(), Surroundings()
    kept.learn(evidence_of(IMAGE, ROOM), layers, 0.0)
    stale = evidence_of(moved, textured(0))
    lost.learn(stale, layers, 0.0)
    assert kept.trust == 1 and lost.trust < 0.4
    places = np.array([[5, 160], [5, 120]], np.float32)
    room, person = colours.read_pixels(stale._replace(surroundings=lost.likelihoods, trust=lost.trust), places).as_room
    assert room > colours.ANY_COLOUR > person


@pytest.mark.parametrize(("last", "cut"),
                         [(textured(1), True), (textured(0) // 2, False), (np.roll(textured(0), 1, 1), False)],
                         ids=["another scene", "dimmer", "shaken"])
def test_a_cut_is_told_from_a_change_of_light_and_from_a_shake(last, cut):
    change = ChangeDetector()
    for frame, image in enumerate([textured(0)] * 3 + [last]):
        change.see(image, frame / 30)
    assert change.cut == cut


def test_the_sieve_keeps_a_person_and_drops_what_flickers():
    rng, sieve = np.random.default_rng(0), Sieve()
    for frame in range(4):
        image = IMAGE.copy()
        for corner in rng.integers(0, (300, 220), (25, 2)):
            cv2.rectangle(image, corner.tolist(), (corner + 24).tolist(), rng.integers(0, 256, 3).tolist(), -1)
        kept = sieve.sift(*sample_foreground(evidence_of(image, ROOM), 240, 320), frame / 60) > 127
    person = (IMAGE != ROOM).any(2)
    assert np.count_nonzero(kept & person) / np.count_nonzero(kept | person) > 0.85


@pytest.mark.parametrize(("stride", "usable"), [(11, True), (0.5, False), (0, False)])
def test_the_room_is_taken_from_a_clip_only_if_people_move_enough(stride, usable):
    room, frames = textured(2), []
    for frame in range(25):
        frames.append(room.copy())
        frames[-1][60:200, int(frame * stride):int(frame * stride) + 40] = 10, 10, 250
    found = estimate_background(frames)
    assert np.abs(found.astype(int) - room).max() <= 2 if usable else found is None
