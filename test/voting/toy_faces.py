"""Drawn faces with known points."""

import cv2
import numpy as np

POINTS = np.array([-14 - 12j, 14 - 12j, 2j, -10 + 16j, 10 + 16j])  # eyes, nose, mouth


def room(rng, size=(128, 96)):
    return cv2.resize(rng.integers(70, 130, (6, 8), np.uint8), size, interpolation=cv2.INTER_CUBIC)


def draw_face(image, centre, scale=1.0, angle=0.0):
    """Draw on `image`, and return the points, (5, 2)."""
    def fixed(point):
        return round(16 * point.real), round(16 * point.imag)

    points = centre + POINTS * scale * np.exp(1j * angle)
    cv2.circle(image, fixed(centre), round(16 * 28 * scale), 200, -1, cv2.LINE_AA, 4)
    for point, radius, grey in zip(points[:3], (5, 5, 3), (20, 20, 110), strict=True):
        cv2.circle(image, fixed(point), round(16 * radius * scale), grey, -1, cv2.LINE_AA, 4)
    cv2.line(image, fixed(points[3]), fixed(points[4]), 50, 2, cv2.LINE_AA, 4)
    return np.column_stack([points.real, points.imag])


def faces(count, seed, most_angle=0.2):
    """Images, points and angles in degrees."""
    rng = np.random.default_rng(seed)
    images, angles = [room(rng) for _ in range(count)], rng.uniform(-most_angle, most_angle, count)
    points = [draw_face(image, complex(rng.uniform(40, 88), rng.uniform(38, 58)), rng.uniform(0.9, 1.1), angle)
              for image, angle in zip(images, angles, strict=True)]
    return images, np.array(points), np.degrees(angles)
