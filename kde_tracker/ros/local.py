"""Nodes as child processes on this computer, with no `ros2 launch`: for the demo, the tests and the benchmark."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

STOP_SECONDS = 20.0


def private_environment(log_folder: Path) -> dict[str, str]:
    """Variables that keep ROS traffic on this computer, in a domain chosen by this process's id."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    return {**({"ROS_LOCALHOST_ONLY": "1"} if humble else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}),
            "ROS_DOMAIN_ID": str(30 + os.getpid() % 70), "ROS_STATIC_PEERS": "", "ROS_LOG_DIR": str(log_folder)}


class NodeProcess(subprocess.Popen):
    """One of the three nodes. As a context manager, it is stopped on leaving."""

    def __init__(self, node: str, namespace: str, parameters: Mapping[str, Any], ros_arguments: Sequence[str] = (),
                 prefix: Sequence[str] = (), **options: Any) -> None:
        """`prefix` is a command to run the node under, and `options` are those of `subprocess.Popen`."""
        command = [*prefix, sys.executable, "-m", f"kde_tracker.ros.{node}", "--ros-args", "-r", f"__ns:={namespace}"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        super().__init__([*command, *ros_arguments], **options)

    def stop(self) -> int:
        """Ask the node to end, kill it if it does not, and return its exit status."""
        self.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            return self.wait(STOP_SECONDS)
        self.kill()
        return self.wait()

    def __exit__(self, *error: Any) -> None:
        self.stop()
        super().__exit__(*error)
