import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from kde_tracker.cli.main import build_parser, main
from kde_tracker.errors import KdeTrackerError
from kde_tracker.io.tracks import read_result
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.offline import batch
from kde_tracker.offline.batch import track_study, workers
from kde_tracker.offline.batch.trials import find_trials
from kde_tracker.offline.batch.workers import LocalWorkers
from kde_tracker.synthetic.scene import make_scene, write_case


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A rig's folder with its own calibration, a lone video, an empty room and a damaged file."""
    folder = tmp_path_factory.mktemp("study")
    rig = write_case(folder / "rig", make_scene(seconds=0.5, size=(480, 360), cameras=2))
    shutil.copy(rig / "videos" / "cam01.mp4", folder / "phone.mp4")
    (folder / "=cut.mp4").write_bytes((folder / "phone.mp4").read_bytes()[:30])
    (folder / "notes.txt").write_text("no trial")
    with VideoWriter(folder / "empty.mp4", 30) as video:
        for _ in range(3):
            video.write(np.full((96, 128, 3), 120, np.uint8))
    return folder


@pytest.fixture
def trials(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(study, "trials"))


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares the start of workers, where they are not what is tested."""
    monkeypatch.setattr(batch, "LocalWorkers", lambda count: ThreadPoolExecutor(1))


def summary():
    with open("out/summary.csv", newline="") as file:
        return {row["trial"].lstrip("'"): row for row in csv.DictReader(file)}


def statuses():
    return {name: "tracked" if row["status"] in ("ok", "doubtful") else row["status"]
            for name, row in summary().items()}


def dates():
    return {path.stem: path.stat().st_mtime_ns for path in Path("out").glob("*.csv") if path.stem != "summary"}


def test_a_study_is_tracked_as_track_would_and_a_bad_trial_stops_no_other(trials, capfd):
    assert main(["batch", "trials", "--out", "out", "--jobs", "2", "--height", "1.8", "--overlay",
                 "out/{trial}.mp4"]) == 1
    assert statuses() == {"=cut": "failed", "empty": "nobody", "phone": "tracked", "rig": "tracked"}
    assert "Traceback" not in capfd.readouterr().err
    rows = summary()
    assert list(rows["rig"])[:3] == ["trial", "status", "reason"] and rows["=cut"]["trial"] == "'=cut"
    assert "cannot open" in rows["=cut"]["reason"] and float(rows["rig"]["left_knee_flexion_range_deg"]) > 10
    assert sorted(dates()) == ["empty", "phone", "rig"] and Path("out/rig.mp4").stat().st_size > 1000
    assert read_result("out/rig.csv")[0].placed
    assert main(["track", "trials/phone.mp4", "--height", "1.8", "--out", "alone.csv"]) == 0
    np.testing.assert_allclose(read_result("out/phone.csv")[0].joints, read_result("alone.csv")[0].joints, atol=0.002)


def test_a_second_run_does_only_what_is_new_changed_or_unfinished(trials, in_this_process):
    def redone(**options):
        before = dates()
        track_study(trials, "out", **options)
        return {name for name, date in dates().items() if date != before.get(name)}

    shutil.rmtree(trials / "rig")
    (trials / "phone.mp4").unlink()
    for name in "abc":
        shutil.copy(trials / "empty.mp4", trials / f"{name}.mp4")
    assert redone() == {"a", "b", "c", "empty"}
    first = summary()
    assert redone() == set() and summary() == first
    for name in ("=cut", "a", "new"):
        shutil.copy(trials / "empty.mp4", trials / f"{name}.mp4")
    Path("out/b.csv").unlink()
    Path("out/c.csv").write_text("my own notes")
    (trials / "empty.mp4").unlink()
    assert redone() == {"=cut", "a", "b", "c", "new"} == set(summary())
    assert Path("out/c.csv.1.bak").read_text() == "my own notes" and len(list(Path("out").glob("*.bak"))) == 1
    for name in ("=cut", "b", "c", "new"):
        (trials / f"{name}.mp4").unlink()
    assert redone(reading={"end": 0.05}) == {"a"} and summary()["a"]["frames"] == "2"


def test_an_interrupted_batch_keeps_what_is_done(trials, in_this_process):
    def interrupted(outcomes, total):
        yield next(iter(outcomes))
        raise KeyboardInterrupt

    shutil.rmtree(trials / "rig")
    (trials / "phone.mp4").unlink()
    with pytest.raises(KeyboardInterrupt):
        track_study(trials, "out", progress=interrupted)
    assert summary()["empty"]["status"] == "nobody" and "run it again" in summary()["=cut"]["reason"]
    assert track_study(trials, "out").up_to_date == 1


def test_local_workers_stay_and_one_that_dies_costs_only_its_own_trial():
    with LocalWorkers(2) as pool:
        slow, fatal = pool.submit(time.sleep, 0.5), pool.submit(os._exit, 1)
        with pytest.raises(KdeTrackerError, match="its worker died"):
            fatal.result()
        assert slow.result() is None
        processes = {future.result() for future in [pool.submit(os.getpid) for _ in range(20)]}
        assert len(processes) <= 2 and os.getpid() not in processes
        pool.submit(time.sleep, 600)
    assert not any(Path(f"/proc/{process}").exists() for process in processes)


def test_a_dask_cluster_finishes_the_study_when_a_worker_is_killed(trials, tmp_path):
    distributed = pytest.importorskip("distributed")
    (trials / "phone.mp4").unlink()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1",
                   "--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0",
                   "--death-timeout=60", f"--local-directory={elsewhere}"]
        processes = [subprocess.Popen([*command, f"--name=w{i}"], cwd=elsewhere) for i in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            with ThreadPoolExecutor(1) as thread:
                running = thread.submit(track_study, trials, "out", scheduler=cluster.scheduler_address)
                while not (running.done() or any(Path("out/.batch").glob("*.partial.csv"))):
                    time.sleep(0.005)
                busy = next(worker for worker in cluster.scheduler.workers.values() if worker.processing)
                processes[int(busy.name[1:])].send_signal(signal.SIGKILL)
                running.result(120)
            assert len(cluster.scheduler.workers) == 1
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert statuses() == {"=cut": "failed", "empty": "nobody", "rig": "tracked"}
    assert len(read_result("out/rig.csv")[0]) > 5
    assert not list(Path("out/.batch").glob("*.csv"))


def test_a_scheduler_that_does_not_answer_is_named(trials, monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert main(["batch", "trials", "--out", "out", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}"]) == 1
    assert "no Dask scheduler answers at 127.0.0.1" in capsys.readouterr().err


def test_trials_get_distinct_names_and_their_own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp4", "A.mov", "summary.avi", "b.bag", "c/cam.mp4", "c/calibration.toml", "masks/b.mp4", "rooms/x",
                 "out/a.csv", ".hidden.mp4"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    trials = {trial.name: trial for trial in find_trials(Path(), tmp_path / "out", {"masks": ["masks/{trial}.mp4"]},
                                                         {"backgrounds": "rooms"})}
    assert list(trials) == ["A.mov", "a.mp4", "b", "c", "summary.avi"]
    assert trials["b"].inputs == [tmp_path / name for name in ("b.bag", "masks/b.mp4", "rooms")]
    assert trials["c"].tracking["calibration"] == str(tmp_path / "c" / "calibration.toml")


def test_batch_has_every_option_of_track():
    track, many = (vars(build_parser([name]).parse_args([name, "a", "--out", "b"])) for name in ("track", "batch"))
    assert set(track) - set(many) == {"inputs"}


@pytest.mark.parametrize(("words", "message"), [
    ("trials/phone.mp4 --out out", "is no folder of trials"),
    ("locked/.batch --out out", "holds no videos"),
    ("trials --out trials/notes.txt", "give --out a folder"),
    ("trials --out other", "is not from an earlier batch"),
    ("trials --out locked", "another batch is writing"),
    ("trials --out out --jobs 0", "give from 1"),
    ("trials --out out --jobs 2 --scheduler 127.0.0.1:1", "--jobs would have no effect"),
    ("trials --out out --size 640x480", "--size would have no effect"),
    ("trials --out out --overlay a.mp4", "as in --overlay {trial}.mp4"),
    ("trials --out out --calibration absent.toml", "no file or folder 'absent.toml'")])
def test_mistakes_get_one_message_before_any_work(trials, tmp_path, capsys, words, message):
    Path("locked/.batch").mkdir(parents=True)
    Path("other").mkdir()
    Path("other/summary.csv").write_text("mine")
    with FileLock("locked/.batch/lock"):
        before = sorted(tmp_path.rglob("*"))
        assert main(["batch", *words.split()]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line and sorted(tmp_path.rglob("*")) == before
