"""Subscriptions that are read directly.

rclpy's executor rebuilds its wait set in Python around every callback, and hands over one message at a time, oldest
first. This waits as `rclpy.wait_for_message` does, and takes all that has arrived, so that the newest is known.
"""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile


class _HiddenFromExecutors(MutuallyExclusiveCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """Calls its subscriptions' callbacks only inside `receive`."""

    def __init__(self, node: Node) -> None:
        self._node, self._group = node, _HiddenFromExecutors()
        self._subscriptions: list[Any] = []
        self._wait_set: Any = None
        self._idle = node.create_guard_condition(lambda: None, self._group)  # a wait set may not be empty

    def subscribe(self, kind: type, topic: str, qos: QoSProfile | int, callback: Callable[[Any], None]) -> Any:
        subscription = self._node.create_subscription(kind, topic, callback, qos, callback_group=self._group)
        self._subscriptions.append(subscription)
        self._wait_set = None
        return subscription

    def unsubscribe(self, subscription: Any) -> None:
        self._subscriptions.remove(subscription)
        self._wait_set = None
        self._node.destroy_subscription(subscription)

    def receive(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for a message, then deliver all that there are."""
        if self._wait_set is None:
            context: Any = self._node.context.handle
            self._wait_set = rclpy_implementation.WaitSet(len(self._subscriptions), 1, 0, 0, 0, 0, context)
        self._wait_set.clear_entities()
        self._wait_set.add_guard_condition(self._idle.handle)
        for subscription in self._subscriptions:
            self._wait_set.add_subscription(subscription.handle)
        self._wait_set.wait(max(int(timeout * 1e9), 0))
        ready = self._wait_set.get_ready_entities("subscription")
        for subscription in [entry for entry in self._subscriptions if entry.handle.pointer in ready]:
            for _ in range(subscription.qos_profile.depth):  # no more, or a fast publisher could hold us here
                taken = subscription.handle.take_message(subscription.msg_type, False)
                if taken is None:
                    break
                subscription.callback(taken[0])
