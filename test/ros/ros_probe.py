"""A ROS node inside the test process, which starts the product's nodes as other processes and listens to them."""

import os
import time
from contextlib import ExitStack

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor

from kde_tracker.ros.local import NodeProcess

PATIENCE = 180  # seconds: a first compilation on a loaded machine. Only a failing test waits this long.


class Probe(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.namespace, self.processes = folder, "/" + folder.name, []
        self.node = rclpy.create_node("probe", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.callback(self.node.destroy_node)
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")

    def start(self, node, camera="", environment=(), prefix=(), **parameters):
        path = self.folder / f"{node}{len(self.processes)}.log"
        with path.open("w") as log:
            process = self.enter_context(NodeProcess(
                node, f"{self.namespace}/{camera}".rstrip("/"), parameters, prefix=prefix, stdout=log, stderr=log,
                env=os.environ | dict(environment)))
        process.log = path.read_text
        self.processes.append(process)
        return process

    def listen(self, kind, topic, qos=100, keep=lambda message: message):
        """A list that fills with what `keep` makes of each message."""
        heard = Heard()
        subscription = self.node.create_subscription(kind, topic, lambda message: heard.append(keep(message)), qos)
        heard.close = lambda: self.node.destroy_subscription(subscription)
        return heard

    def until(self, condition, patience=PATIENCE, meanwhile=lambda: None):
        """Spin until `condition()` holds, and return its value."""
        deadline = time.monotonic() + patience
        while not (value := condition()):
            crashed = any("Traceback" in process.log() for process in self.processes)
            assert time.monotonic() < deadline and not crashed, "\n".join(process.log() for process in self.processes)
            meanwhile()
            self.spin(0.02)
        return value

    def spin(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def status(self, node, condition=lambda status: True, **options):
        """The node's next status that meets `condition`, as a dict of its values, "level" and "message"."""
        self.spin(0.1)
        self._diagnostics.clear()

        def found():
            statuses = [{"level": status.level[0], "message": status.message}
                        | {pair.key: pair.value for pair in status.values} for report in self._diagnostics
                        for status in report.status if status.hardware_id == f"{self.namespace}/{node}"]
            return next((status for status in statuses if "state" in status or "source" in status
                         if condition(status)), None)

        return self.until(found, **options)

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        replies = []

        def ask():  # a reply is lost if the service has yet to discover this client
            replies.append(client.call_async(request))
            self.spin(1.0)

        return self.until(lambda: next((reply.result() for reply in replies if reply.done()), None), meanwhile=ask)


class Heard(list):
    pass


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
