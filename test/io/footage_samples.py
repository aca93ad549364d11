"""Tiny recordings whose frames tell their own number."""

from fractions import Fraction

import av
import cv2
import numpy as np

from kde_tracker.io.video_writer import VideoWriter

SIZE = (64, 48)


def numbered(number, size=SIZE):
    """Eight upright bars, white for the number's one bits."""
    bits = np.uint8(255) * np.unpackbits(np.uint8([number]))[None]
    return cv2.cvtColor(cv2.resize(bits, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2BGR)


def number_of(image):
    row = image[len(image) // 2].reshape(image.shape[1], -1)[:, 0]
    return int(np.packbits(row[((np.arange(8) + 0.5) * len(row) / 8).astype(int)] > 127)[0])


def write_video(path, count=10, fps=30, times=None, size=SIZE):
    with VideoWriter(path, fps) as writer:
        for number in range(count if times is None else len(times)):
            writer.write(numbered(number, size), None if times is None else times[number])
    return path


def encode(path, images, codec="libx264", pixels="yuv420p", matrix=None, pixel_aspect=None, fps=30, **options):
    """A video as another program would write it. The stored point (x, y) is to be shown at (x, y) @ `matrix`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=Fraction(fps), options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *images[0].shape[:2], pixels
        if pixel_aspect:
            encoder.sample_aspect_ratio = pixel_aspect
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
    if matrix is not None:  # the track header's matrix, as a phone sets it
        data = bytearray(path.read_bytes())
        (a, b), (c, d) = np.rint(np.multiply(matrix, 1 << 16))
        at = data.index(b"tkhd") + 44
        data[at:at + 36] = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 30], ">i4").tobytes()
        path.write_bytes(data)
    return path


def write_folder(folder, numbers, name="frame{}.png", size=SIZE):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(str(folder / name.format(number)), numbered(number, size))
    return folder
