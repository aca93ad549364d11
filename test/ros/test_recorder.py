import resource
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from kde_tracker.io.tracks import read_result
from kde_tracker.ros.recorder import Recorder

RESULT = Path(__file__).parents[1] / "stored" / "0.1.0" / "result.csv"


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_fault_stands_while_it_lasts_and_the_result_is_then_taken_up_again(tmp_path):
    person, faults = read_result(RESULT)[0].people()[0], {}
    noise = np.random.default_rng(0).integers(0, 256, (8, 120, 160, 3), np.uint8)

    def write(frames):
        for frame in frames:
            recorder.write(frame / 30, 1 / 30, {"a": (160, 120)}, {"a": noise[frame % 8]},
                           [replace(person, time=frame / 30)])

    with closing(Recorder(str(tmp_path / "a.csv"), str(tmp_path / "a.mp4"), faults)) as recorder:
        with room_for(10000):
            write(range(100))
            for frame in range(100, 103):
                write([frame])
                assert "a.csv" in faults["result"] and "a.mp4" in faults["overlay_video"]
        write(range(103, 110))
        assert list(faults) == ["overlay_video"]
    assert list(read_result(tmp_path / "a.csv")[0].frames[-7:]) == list(range(103, 110))
