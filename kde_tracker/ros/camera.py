"""The `camera` executable."""

from kde_tracker.ros.process import run_node


def main() -> int:
    return run_node("camera_node", "CameraNode")


if __name__ == "__main__":
    raise SystemExit(main())
