"""The `pose_voter` executable."""

from kde_tracker.ros.process import run_node


def main() -> int:
    return run_node("voter_node", "VoterNode")


if __name__ == "__main__":
    raise SystemExit(main())
