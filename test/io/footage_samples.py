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


def encode(path, images, codec="libx264", pixels="yuv420p", rotation=0, fps=30, **options):
    """A video as another program would write it. `rotation` is the tag, in degrees anticlockwise."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=Fraction(fps), options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *images[0].shape[:2], pixels
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
    if rotation:  # the track header's matrix, as a phone sets it
        data = bytearray(path.read_bytes())
        cosine, sine = (round(part(np.radians(rotation))) << 16 for part in (np.cos, np.sin))
        at = data.index(b"tkhd") + 44
        data[at:at + 36] = np.array([cosine, -sine, 0, sine, cosine, 0, 0, 0, 1 << 30], ">i4").tobytes()
        path.write_bytes(data)
    return path


def write_folder(folder, numbers, name="frame{}.png", size=SIZE):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(str(folder / name.format(number)), numbered(number, size))
    return folder
