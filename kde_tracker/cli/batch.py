"""`kde-tracker batch`."""

import argparse
import logging
from collections import Counter
from functools import partial
from typing import Any

from kde_tracker.cli.options import refuse_options
from kde_tracker.cli.track import add_tracking, tracking_options, with_bar

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Track every trial in a folder, in parallel, and sum them up in one table."
    parser = subparsers.add_parser("batch", help=summary, description=summary + " It takes the options of 'track'. In "
                                   "them, {trial} stands for each trial's name, as in --overlay results/{trial}.mp4.")
    parser.add_argument("trials", metavar="TRIALS", help="A folder in which each video, subfolder or bag is a trial.")
    parser.add_argument("--out", required=True, metavar="DIR",
                        help="The folder for each trial's NAME.csv and for summary.csv. A second run does only what "
                             "is new, changed or unfinished.")
    parser.add_argument("--jobs", type=int, metavar="N", help="How many trials to track at once. Default: one a core.")
    parser.add_argument("--scheduler", metavar="ADDRESS",
                        help="Use the Dask cluster of this scheduler. Its workers must see the same files.")
    add_tracking(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from kde_tracker.offline.batch import track_study

    refuse_options(arguments, ("size", "pixel_format"), "on recordings")
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)  # we say what went wrong
    reading, tracking = tracking_options(arguments)
    study = track_study(arguments.trials, arguments.out, jobs=arguments.jobs, scheduler=arguments.scheduler,
                        reading=reading, progress=partial(with_bar, unit="trials"), **tracking)
    counts = Counter(outcome.status for outcome in study.outcomes)
    log.info("%s; %d of %d were up to date; wrote %s", ", ".join(f"{n} {status}" for status, n in counts.most_common()),
             study.up_to_date, len(study.outcomes), study.summary)
    return int("failed" in counts)
