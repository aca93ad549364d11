"""Downloads named trials of the CMU Graphics Lab Motion Capture Database."""

import logging
import re
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from time import monotonic
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from kde_tracker.archive import replacing
from kde_tracker.errors import InputError

logger = logging.getLogger(__name__)

CMU_SITE = "http://mocap.cs.cmu.edu"
MAX_BYTES = 128 << 20  # per file
MAX_SECONDS = 900.0  # per file
SILENCE_SECONDS = 30.0


def trial_names(names: Sequence[str]) -> list[str]:
    """Names as CMU spells them, from such as "09_01", "9_1.amc" or the range "09_01-09"."""
    trials = []
    for name in (part for text in names for part in text.replace(",", " ").split()):
        parts = re.fullmatch(r"(\d{1,3})_(\d{1,3})(?:\.amc|-(?:\1_)?(\d{1,3}))?", name, re.ASCII | re.IGNORECASE)
        if not parts or int(parts[3] or parts[2]) < int(parts[2]):
            raise InputError(f"'{name}' is not a CMU trial; write subject_trial, as in 09_01, or a range: 09_01-09")
        trials += [f"{int(parts[1]):02}_{trial:02}" for trial in range(int(parts[2]), int(parts[3] or parts[2]) + 1)]
    return list(dict.fromkeys(trials))


def _fetch(url: str) -> bytes:
    data, deadline = bytearray(), monotonic() + MAX_SECONDS
    try:
        with urlopen(url, timeout=SILENCE_SECONDS) as response:
            while block := response.read1(1 << 16):
                data += block
                if len(data) > MAX_BYTES or monotonic() > deadline:
                    raise InputError(f"{url} sends more than {MAX_BYTES >> 20} MiB or for more than "
                                     f"{MAX_SECONDS / 60:g} minutes; check the site")
            if response.length:  # bytes that were announced and never came
                raise InputError(f"{url} broke off after {len(data)} bytes; run the command again")
    except HTTPError as error:
        remedy = "check the trial's name" if error.code == 404 else "try again later"
        raise InputError(f"{url} answered {error.code} {error.reason}; {remedy}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url} ({getattr(error, 'reason', error)}); check the connection and run the "
                         "command again") from None
    return bytes(data)


def download_trials(names: Sequence[str], folder: str | Path, site: str = CMU_SITE) -> list[Path]:
    """Put each trial's AMC file and its subject's ASF file in `folder`, and return the former. Files there are kept."""
    trials, folder = trial_names(names), Path(folder)
    if urlsplit(site).scheme not in ("http", "https"):
        raise InputError(f"the site is '{site}'; give an address that starts with http:// or https://")
    folder.mkdir(parents=True, exist_ok=True)
    for trial in trials:
        subject = trial.partition("_")[0]
        for path, mark in ((folder / f"{subject}.asf", rb"(?i):hierarchy"), (folder / f"{trial}.amc", rb"(?i)\nroot ")):
            if path.exists():
                continue
            url = f"{site.rstrip('/')}/subjects/{subject}/{path.name}"
            data = _fetch(url)
            if not re.search(mark, data):
                raise InputError(f"{url} is not a motion file, but perhaps a sign-in or error page; check the site")
            with replacing(path) as draft:
                draft.write_bytes(data)
            logger.info("%s: %d kB", path, len(data) // 1000)
    return [folder / f"{trial}.amc" for trial in trials]
