"""A rig on three hosts, as hosts.launch.xml lays it out. Each host is a network namespace with its own /dev/shm."""

import json
import subprocess
import sys
import uuid

import pytest

NETWORK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}  # which ends at the test's own bridge
WATCH_STATUS = """
import json, rclpy
from diagnostic_msgs.msg import DiagnosticArray

def show(report):
    if report.status[0].hardware_id.endswith("/kde_tracker"):
        print(json.dumps({pair.key: pair.value for pair in report.status[0].values}), flush=True)

rclpy.init()
node = rclpy.create_node("watcher")
node.create_subscription(DiagnosticArray, "/diagnostics", show, 10)
rclpy.spin(node)
"""


def new_host(probe):
    """The process id that holds a new host's namespaces, and the command that enters them."""
    identity = probe.folder / uuid.uuid4().hex  # Fast DDS tells hosts apart by /etc/machine-id
    identity.write_text(identity.name)
    script = ('ip link set lo up && mount -t tmpfs tmpfs /dev/shm && '
              '{ [ ! -e /etc/machine-id ] || mount --bind "$0" /etc/machine-id; } && echo ready && read line')
    holder = probe.enter_context(subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", script, identity],
                                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    if holder.stdout.readline() != b"ready\n":
        pytest.skip("network namespaces need root and iproute2")
    return holder.pid, ["nsenter", f"--target={holder.pid}", "--net", "--mount", "--wd"]


def ip(host, command):
    subprocess.run([*host, "ip", *command.split()], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="network namespaces are Linux's")
def test_tracking_goes_on_while_a_link_is_cut_and_the_camera_rejoins(probe, case):
    common = {"calibration": case / "calibration.toml", "environment": NETWORK}
    _, hub = new_host(probe)
    for command in ("link add name lan type bridge mcast_snooping 0", "addr add 192.0.2.100/24 dev lan",
                    "link set lan up"):
        ip(hub, command)
    for number in (1, 2):
        (pid, host), name = new_host(probe), f"cam0{number}"
        ip(hub, f"link add name port{number} type veth peer name eth0 netns {pid}")
        ip(hub, f"link set port{number} master lan up")
        ip(host, f"addr add 192.0.2.{number}/24 dev eth0")
        ip(host, "link set eth0 up")
        probe.start("camera", name, prefix=host, source=case / "videos" / f"{name}.mp4", loop=True, speed=0.3, **common)
        probe.start("pose_voter", prefix=host, cameras=name, backgrounds=case / "backgrounds", niceness=0, **common)
    probe.start("kde_tracker", prefix=hub, cameras="cam01,cam02", backgrounds=case / "backgrounds",
                transport="compressed", **common)
    output = probe.folder / "status.jsonl"
    watcher = probe.enter_context(subprocess.Popen(
        [*hub, "env", *map("=".join, NETWORK.items()), sys.executable, "-c", WATCH_STATUS],
        stdout=probe.enter_context(output.open("w")), stderr=subprocess.DEVNULL))
    probe.callback(watcher.terminate)

    def until_tracking(*cameras):
        def matches(status):
            return status.get("state") == "tracking" and cameras == tuple(
                name for name in ("cam01", "cam02") if float(status[f"{name}_hz"]))

        seen = output.read_text().count("\n")
        probe.until(lambda: any(matches(json.loads(line)) for line in output.read_text().split("\n")[seen:-1]))

    until_tracking("cam01", "cam02")
    ip(hub, "link set port2 nomaster")
    until_tracking("cam01")
    ip(hub, "link set port2 master lan")
    until_tracking("cam01", "cam02")
    assert all(process.poll() is None for process in probe.processes)
