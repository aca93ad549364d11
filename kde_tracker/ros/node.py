"""What the three nodes share: parameters, logging, status, and the loop that runs them."""

import difflib
import gc
import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Empty

from kde_tracker.errors import KdeTrackerError
from kde_tracker.io.addresses import hide_secrets, public_name
from kde_tracker.ros.settings import NODE_SETTINGS, Group, settings_of

logger = logging.getLogger(__name__)

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Status = tuple[bytes, str, dict[str, Any]]  # level, message, values

TICK = 0.05  # seconds: the longest that a step may wait, and the period of services and upkeep
STATUS_PERIOD = 1.0  # seconds
REPEAT_AFTER = 10.0  # seconds before the same warning is logged again


class Shell(Node):
    """A node that prepares itself in the background, then takes steps until it is finished or stopped.

    While it prepares, it keeps publishing on `preparing` in `rig_namespace`, which holds back the recordings.
    Whatever is in `faults` makes the status an error, for as long as it is there.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.finished = False
        self.faults: dict[str, str] = {}  # messages, by what has failed
        self.cleanup = ExitStack()  # unwound when the node ends
        self.rig_namespace = self.get_namespace().rstrip("/")
        self._given = {key: parameter.value for key, parameter in self._parameter_overrides.items()}
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._next_status = 0.0
        package_logger = logging.getLogger("kde_tracker")
        package_logger.addHandler(_RosLog(self.get_logger()))
        package_logger.setLevel(logging.INFO)
        owners = {entry.name: node for node, groups in NODE_SETTINGS.items() for group in groups
                  for entry in group.declared()}
        own = [entry.name for group in NODE_SETTINGS[name] for entry in group.declared()]
        for key in sorted(self._given.keys() - {*own, "use_sim_time", "start_type_description_service"}):
            if key in owners:  # one file may serve all the nodes
                logger.info("the parameter '%s' has no effect here; it is one of %s", key, owners[key])
            else:
                guess = difflib.get_close_matches(key, owners, 1)
                logger.warning("there is no parameter '%s'%s", key, f"; did you mean '{guess[0]}'?" if guess else "")

    def prepare(self) -> None:
        """Load and compile. This runs on another thread."""

    def start(self) -> None:
        """Subscribe."""

    def step(self) -> None:
        """Do what is waiting, or wait for up to `TICK`."""
        raise NotImplementedError

    def upkeep(self) -> None:
        """Do what is not urgent. This runs about every `TICK`, after a step."""

    def status(self) -> Status:
        """How the node has fared since this was last called."""
        raise NotImplementedError

    def declare(self, group: type[Group], changeable: Collection[str] = ()) -> Group:
        """Declare a group of settings as parameters, read-only but for the `changeable`, and return their values."""
        settings = settings_of(group, self._given)
        for entry in group.declared():
            value = getattr(settings, entry.name)
            descriptor = ParameterDescriptor(description=entry.help + f" In {entry.unit}." * bool(entry.unit),
                                             additional_constraints=", ".join(entry.choices or ()),
                                             read_only=entry.name not in changeable,
                                             dynamic_typing=entry.name in changeable)
            if entry.limits and isinstance(value, float):
                low, high = map(float, entry.limits)
                descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
            elif entry.limits:
                low, high = map(int, entry.limits)
                descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
            # Anybody may read a parameter, and bags record it, so a URL is declared without its password.
            self.declare_parameter(entry.name, public_name(value) if isinstance(value, str) else value, descriptor,
                                   ignore_override=True)
        return settings

    def run(self, signalled: Callable[[], bool]) -> None:
        try:
            with self.cleanup:
                marker = self.create_publisher(Empty, f"{self.rig_namespace}/preparing", 1)
                preparing = in_background(self.prepare)
                while not preparing.done():
                    if signalled():
                        return
                    self._serve(lambda: (WARN, "loading and compiling", {}))
                    marker.publish(Empty())
                    time.sleep(TICK)
                preparing.result()
                gc.freeze()  # a full collection of numba's objects would stall a frame
                self.start()
                self.destroy_publisher(marker)
                next_upkeep = 0.0
                while not (self.finished or signalled()):
                    self.step()
                    if time.monotonic() >= next_upkeep:
                        next_upkeep = time.monotonic() + TICK
                        self.upkeep()
                        self._serve(self.status)
        finally:
            self.destroy_node()

    def seconds(self) -> float:
        """ROS time, which is simulated if `use_sim_time` is set."""
        return self.get_clock().now().nanoseconds * 1e-9

    def _serve(self, status: Callable[[], Status]) -> None:
        """Answer one waiting service call or slow topic, and report the status when it is due."""
        self._spinner.spin_once(timeout_sec=0)
        if time.monotonic() < self._next_status:
            return
        self._next_status = time.monotonic() + STATUS_PERIOD
        level, message, values = status()
        if self.faults:
            level, message = ERROR, "; ".join([*self.faults.values(), message])
        if self._diagnostics.get_subscription_count():
            name = self.get_fully_qualified_name()
            report = DiagnosticArray(status=[DiagnosticStatus(
                level=level, name=f"{name.lstrip('/')}: status", message=hide_secrets(message), hardware_id=name,
                values=[KeyValue(key=key, value=f"{value:.1f}" if isinstance(value, float) else str(value))
                        for key, value in values.items()])])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)


def in_background(work: Callable[[], None]) -> "Future[None]":
    """Run `work` on a thread that does not hold up the exit."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, name="background", daemon=True).start()
    return outcome


def report_fault(what: str, error: Exception) -> str:
    """Log a fault that the node outlives, with a traceback unless the user can mend it. Returns the message."""
    message = f"{what}: {error}"
    logger.error("%s", message, exc_info=None if isinstance(error, KdeTrackerError | OSError) else error)
    return message


class _RosLog(logging.Handler):
    """Passes the package's log to ROS, without passwords, and without a warning for every frame."""

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger
        self._recent: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        text = hide_secrets(self.format(record))
        if record.levelno < logging.WARNING:
            self._ros_logger.info(text)
            return
        now, gist = time.monotonic(), " ".join(word for word in text.split() if not word.lstrip("(-")[:1].isdigit())
        self._recent = {said: when for said, when in self._recent.items() if now - when < REPEAT_AFTER}
        if gist in self._recent:
            return
        self._recent[gist] = now
        if record.levelno == logging.WARNING:  # rclpy ties a severity to each calling line
            self._ros_logger.warning(text)
        else:
            self._ros_logger.error(text)
