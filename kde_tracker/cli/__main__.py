"""`python -m kde_tracker.cli` is the same as `kde-tracker`."""

import sys

from kde_tracker.cli.main import main

sys.exit(main())
