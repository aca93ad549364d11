"""The `body_urdf` executable: print a typical person's URDF, which robot_state_publisher needs at launch."""

import argparse

from kde_tracker.body.pose import Proportions
from kde_tracker.body.urdf import urdf


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the URDF of a typical person.")
    parser.add_argument("world_frame", nargs="?", default="world", help="The root link. Default: %(default)s.")
    print(urdf(Proportions(), parser.parse_args().world_frame), end="")


if __name__ == "__main__":
    main()
