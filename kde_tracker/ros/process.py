"""A node's process: set up for large images, stopped quietly, and failing with one message.

Nothing heavy is imported at the top, so that the set-up precedes NumPy and DDS and an early Ctrl-C is quiet too.
"""

import ctypes
import importlib
import os
import platform
import shutil
import signal
import sys
import threading
from pathlib import Path

from kde_tracker.errors import KdeTrackerError
from kde_tracker.io.addresses import hide_secrets

DDS_PROFILE = Path(__file__).with_name("large_images.xml")
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
SHARED_MEMORY_NEEDED = 160 << 20  # bytes: the profile's segment, and room for others
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def prepare_for_images() -> None:
    """Make this process quick at passing images. Call it before `rclpy.init`. The user's own settings are kept."""
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > SHARED_MEMORY_NEEDED
    if roomy and not any(name in os.environ for name in PROFILE_VARIABLES):
        # Fast DDS 3 renamed the variable, and complains of the old name.
        os.environ[PROFILE_VARIABLES[0 if os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy") else 1]] = str(
            DDS_PROFILE)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # idle pools spin, on the cores that other nodes need
        os.environ.setdefault(name, "1")
    if platform.libc_ver()[0] == "glibc":
        # By default each image's buffers go back to the system, and faulting them in again costs more than the copy.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def run_node(module: str, class_name: str) -> int:
    """Run a `node.Shell` of this package until it ends or is signalled, and return the exit status."""
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signalled.append(number))
    prepare_for_images()
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        return _fail(f"ROS 2 cannot be imported ({error}); source its setup.bash, or pip install 'kde_tracker[ros]'")
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        return _fail(f"the ROS arguments or parameter files cannot be read: {error}")
    status = 0
    try:
        getattr(importlib.import_module(f"{__package__}.{module}"), class_name)().run(lambda: bool(signalled))
    except (KdeTrackerError, OSError) as error:
        status = _fail(str(error))
    finally:
        rclpy.try_shutdown()
    if any(thread.name == "background" for thread in threading.enumerate()):
        os._exit(status)  # it is compiling or waiting on a stream; an orderly exit would crash under it
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # Python restores the fatal default as it exits
    return status


def _fail(message: str) -> int:
    print(f"error: {hide_secrets(message)}", file=sys.stderr, flush=True)
    return 1
