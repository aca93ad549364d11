import threading
import traceback
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np
import pytest
from footage_samples import encode, number_of, numbered, write_folder, write_video
from hypothesis import given
from hypothesis import strategies as st

from kde_tracker.errors import InputError
from kde_tracker.io import video
from kde_tracker.io.addresses import hide_secrets, public_name
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.footage import Footage
from kde_tracker.io.sources import find_sources, open_source, source_of
from kde_tracker.io.video_writer import VideoWriter


def read(spec, **options):
    times, images = zip(*open_source(spec, **options), strict=True)
    return np.array(times), [number_of(image) for image in images]


@pytest.mark.parametrize(("name", "codec", "pixels"), [
    ("a.mp4", "libx264", "yuv420p"), ("a.avi", "libx264", "yuv420p"), ("a.avi", "mjpeg", "yuvj420p"),
    ("a.mkv", "libx264", "yuv420p10le"), ("a.ts", "libx264", "yuv420p"), ("a.webm", "libvpx-vp9", "yuv420p"),
    ("a.h264", "libx264", "yuv420p"), ("a.mkv", "ffv1", "gray"), ("10:30 été 100%d.MOV", "mpeg4", "yuv420p")])
def test_every_container_gives_every_frame_timed_from_zero(tmp_path, name, codec, pixels):
    times, numbers = read(encode(tmp_path / name, [numbered(i) for i in range(20)], codec, pixels, fps=25))
    assert numbers == list(range(20))
    np.testing.assert_allclose(times, np.arange(20) / 25, atol=1e-3)


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.mp4", [numbered(i) for i in range(3)])
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", "Vidéo caméra".encode("latin-1")))
    assert read(path)[1] == [0, 1, 2]


def test_uneven_frames_keep_their_times(tmp_path):
    uneven = [0, 0.033, 0.05, 0.2, 0.233, 0.3]
    np.testing.assert_allclose(read(write_video(tmp_path / "a.mp4", times=uneven))[0], uneven, atol=1e-4)


def test_a_written_video_is_plain_h264_and_keeps_its_colours(tmp_path):
    picture = np.full((45, 63, 3), (30, 90, 220), np.uint8)
    with VideoWriter(tmp_path / "odd.mp4", 29.97) as writer:
        writer.write(picture)
    with av.open(str(tmp_path / "odd.mp4")) as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt) == ("h264", "yuv420p")
    (_, image), = open_source(tmp_path / "odd.mp4")
    assert cv2.absdiff(image[:45, :63], picture).max() <= 4


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cut_video_gives_its_frames_and_then_says_so(tmp_path, name):
    path = write_video(tmp_path / name, 120)
    path.write_bytes(path.read_bytes()[:path.stat().st_size // 2])
    numbers = []
    with pytest.raises(InputError, match=r"is cut short: it ends at \d\.\d\d s of 4\.00 s"):
        numbers.extend(number_of(image) for _, image in open_source(path))
    assert 10 < len(numbers) < 120 and numbers[:10] == list(range(10))


@pytest.mark.parametrize("codec", ["mjpeg", "mpeg4"])
def test_a_cut_avi_is_held_to_its_header(tmp_path, codec):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    path = encode(tmp_path / "a.avi", noise, codec, "yuvj420p" if codec == "mjpeg" else "yuv420p")
    assert len(read(path)[0]) == 60
    path.write_bytes(path.read_bytes()[:path.stat().st_size * 7 // 10])
    with pytest.raises(InputError, match=r"a\.avi is cut short: it ends at 1\.\d\d s of 2\.00 s"):
        read(path)


def test_longer_sound_is_no_fault_and_hides_no_cut(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        pictures, sound = container.add_stream("ffv1", rate=10), container.add_stream("pcm_s16le", 8000, layout="mono")
        pictures.codec_context.width, pictures.codec_context.height = 64, 48
        for number in range(40):
            if number < 25:
                container.mux(pictures.encode(av.VideoFrame.from_ndarray(numbered(number), format="bgr24")))
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
            samples.sample_rate, samples.pts = 8000, 800 * number
            container.mux(sound.encode(samples))
    assert read(path)[1] == list(range(25))
    path.write_bytes(path.read_bytes()[:path.stat().st_size // 2])
    with pytest.raises(InputError, match="is cut short"):
        read(path)


@pytest.mark.parametrize("count", [3, 40, 250])
def test_samples_are_spread_over_the_clip(tmp_path, count):
    path = encode(tmp_path / "a.mp4", [numbered(i) for i in range(count)], fps=5, g="10")
    numbers = [number_of(image) for image in source_of(path).sample(5)]
    assert len(numbers) >= min(count, 5) - 1 and numbers == sorted(set(numbers))
    assert numbers[0] == 0 and numbers[-1] >= 0.6 * count


def test_images_go_by_number_and_a_missing_one_leaves_a_gap(tmp_path, caplog):
    folder = write_folder(tmp_path / "cam", [7, 8, 9, 10, 12, 13, 14])
    (folder / "frame13.png").write_bytes(b"damaged")
    (folder / "._frame7.png").write_bytes(b"a Mac's companion file")
    (folder / "Thumbs.db").touch()
    times, numbers = read(folder, fps=10)
    assert numbers == [7, 8, 9, 10, 12, 14] and "frame13.png" in caplog.text
    np.testing.assert_allclose(times, [0, 0.1, 0.2, 0.3, 0.5, 0.7])


def test_names_that_do_not_count_frames_are_only_ordered(tmp_path):
    np.testing.assert_allclose(read(write_folder(tmp_path / "cam", [0, 33, 67, 100, 133]), fps=1)[0], range(5))


def test_cameras_are_named_after_files_and_folders(tmp_path):
    (tmp_path / "videos").mkdir()
    left, _ = (write_video(tmp_path / "videos" / name, 1) for name in ("left.mp4", "right.MP4"))
    (tmp_path / "videos" / "robot.mcap").touch()
    for name in "ab":
        write_folder(tmp_path / "images" / name, [0])
    assert list(find_sources([tmp_path / "videos"])) == ["left", "right"]
    assert list(find_sources([tmp_path / "images"])) == ["a", "b"]
    assert list(find_sources([f"{tmp_path}/images/b/", f"front={left}", "side=0"])) == ["b", "front", "side"]
    with pytest.raises(InputError, match="would both be camera 'left'"):
        find_sources([left, tmp_path / "videos"])
    with pytest.raises(InputError, match=r"holds no videos itself.*videos$"):
        find_sources([tmp_path])
    with pytest.raises(InputError, match="name one of left, right"):
        open_source(tmp_path / "videos")


def test_what_is_no_footage_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "list.mp4").write_text("#EXTM3U\n")
    for name, message in [("absent.mp4", "no file or folder"), ("empty", "holds no videos"),
                          ("notes.mp4", r"cannot open .*notes\.mp4"), ("list.mp4", "cannot open")]:
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / name)


@pytest.mark.parametrize("device", [0, "0"])
def test_a_device_is_read_until_it_is_unplugged(monkeypatch, device):
    class Capture:
        def __init__(self, index):
            assert index == 0
            self.images = [numbered(1), numbered(2), None]

        def read(self):
            return True, self.images.pop(0)

        isOpened = get = set = release = staticmethod(lambda *_: 30)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    frames = open_source(device)
    (first, one), (second, two) = next(frames), next(frames)
    assert source_of(device).live and 0 == first < second and (number_of(one), number_of(two)) == (1, 2)
    with pytest.raises(InputError, match="device 0 stopped"):
        next(frames)


def test_a_device_is_asked_for_a_mode_and_says_what_it_gives_instead(monkeypatch, caplog):
    class Capture(dict):
        def set(self, key, value):
            self[key] = min(value, 30) if key == cv2.CAP_PROP_FPS else value

        def read(self):
            return True, numbered(1, (self[cv2.CAP_PROP_FRAME_WIDTH], self[cv2.CAP_PROP_FRAME_HEIGHT]))

        isOpened = release = staticmethod(lambda: True)

    capture = Capture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: capture)
    assert Footage([0], size=(320, 240), fps=15, pixel_format="yuyv").sizes == {"camera": (320, 240)}
    assert (capture[cv2.CAP_PROP_FOURCC], capture[cv2.CAP_PROP_FPS]) == (cv2.VideoWriter.fourcc(*"YUYV"), 15)
    assert not caplog.text
    assert Footage([0], size=(320, 240), fps=60).sizes and "gives 30 fps, not 60" in caplog.text
    with pytest.raises(InputError, match="such as MJPG"):
        Footage([0], pixel_format="motion jpeg")


@contextmanager
def camera_server(ending):
    """The URL, with a login, of a camera on this computer that sends 40 JPEG frames, or refuses."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403 if ending == "refuse" else 200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for number in range(0 if ending == "refuse" else 40):
                    data = cv2.imencode(".jpg", numbered(number))[1].tobytes()
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                                     % (len(data), data))
            if ending == "stall":
                done.wait(20)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://admin:hunter2@127.0.0.1:{server.server_port}/video?password=hunter2"
        finally:
            done.set()
            server.shutdown()


@pytest.mark.parametrize(("ending", "message", "count"), [
    ("refuse", "cannot open", 0), ("stall", "stopped sending", 40), ("vanish", "broke off", 40)])
def test_a_failing_stream_says_so_without_its_password(monkeypatch, capfd, caplog, ending, message, count):
    monkeypatch.setattr(video, "STALL_SECONDS", 1.0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    frames = []
    with camera_server(ending) as url, pytest.raises(InputError, match=message) as raised:
        frames.extend(open_source(url))
    assert [number_of(image) for _, image in frames] == list(range(count))
    assert (np.diff([time for time, _ in frames]) > 0).all()
    told = "".join([*traceback.format_exception(raised.value), *capfd.readouterr(), caplog.text])
    assert "127.0.0.1" in told and "hunter2" not in told


@given(st.text("@:/?#=&%_.[]", max_size=3), st.sampled_from([
    "rtsp://admin:{}@camera.local:554/live", "http://camera.local/video?user=admin&pwd={}",
    "rtsp://camera.local/user=admin_password={}_channel=1.sdp", "rtsp://:{}@[::1]/"]))
def test_no_part_of_a_password_is_shown(signs, form):
    url = form.format(f"first{signs}second")
    for shown in (public_name(url), hide_secrets(f"cannot open '{url}' now")):
        assert "first" not in shown and "second" not in shown


def test_backgrounds_are_images_or_videos_named_after_cameras(tmp_path):
    cv2.imwrite(str(tmp_path / "a.PNG"), numbered(5))
    encode(tmp_path / "b.mp4", [numbered(number) for number in (9, 9, 200, 9, 9)])
    assert {name: number_of(image) for name, image in read_backgrounds(tmp_path, "ab").items()} == {"a": 5, "b": 9}
    with pytest.raises(InputError, match=r"no background for camera 'c', only a\.PNG, b\.mp4"):
        read_backgrounds(tmp_path, "ac")
