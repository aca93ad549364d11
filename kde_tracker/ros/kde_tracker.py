"""The `kde_tracker` executable."""

from kde_tracker.ros.process import run_node


def main() -> int:
    return run_node("tracker_node", "TrackerNode")


if __name__ == "__main__":
    raise SystemExit(main())
