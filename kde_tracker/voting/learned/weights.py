"""Where the pretrained descriptor's weights come from: a folder, the hub's cache, or one download with a deadline."""

import hashlib
import logging
import os
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from kde_tracker.errors import ModelUnavailableError

log = logging.getLogger(__name__)

DEFAULT_WEIGHTS = "facebook/dinov2-small"
WEIGHTS_FILE = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"  # of the file that the voter was trained on
SIZE = 88_249_960  # bytes
SILENCE = 15.0  # seconds without a byte, after which a download is given up
REPORT_INTERVAL = 2.0  # seconds
_REMEDY = (f"download {WEIGHTS_FILE} from https://huggingface.co/{DEFAULT_WEIGHTS} and give its folder as the weights, "
           "or give pictures of the empty room as backgrounds, which need no weights")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kde_tracker"


def read_weights(weights: str | Path) -> Any:
    """The open safetensors file of `weights`: a folder, a file, or a model's name on the Hugging Face hub."""
    from safetensors import safe_open

    path = locate_weights(weights)
    try:
        with path.open("rb") as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise ModelUnavailableError(f"cannot read {path} ({error.strerror}); {_REMEDY}") from error
    if digest.hexdigest() != SHA256:
        raise ModelUnavailableError(f"{path} is damaged, or another model than {DEFAULT_WEIGHTS}, whose features the "
                                    f"voter was trained on; {_REMEDY}")
    return safe_open(path, "numpy")


def locate_weights(weights: str | Path) -> Path:
    """The file of `weights`. A model of the hub is downloaded once."""
    path = Path(weights).expanduser()
    if path.exists() or isinstance(weights, Path) or str(weights).count("/") != 1 or str(weights)[0] in "./~":
        file = path / WEIGHTS_FILE if path.is_dir() else path
        if not file.is_file():
            raise ModelUnavailableError(f"there are no pretrained weights at {file}; {_REMEDY}")
        return file
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(weights, WEIGHTS_FILE)
        return Path(cached) if isinstance(cached, str) else _download(weights)
    except Exception as error:  # the hub passes on the errors of whichever HTTP library its release uses
        raise ModelUnavailableError(
            f"finding people needs the pretrained weights '{weights}', which are in no folder or cache and could not "
            f"be downloaded ({type(error).__name__}); go online once, or {_REMEDY}") from error


def _download(name: str) -> Path:
    """The hub's client retries for minutes, so it runs on a thread that can be left behind."""
    from huggingface_hub import constants, hf_hub_download

    done: Future[str] = Future()

    def fetch() -> None:
        try:
            done.set_result(hf_hub_download(name, WEIGHTS_FILE))
        except Exception as error:
            done.set_exception(error)

    log.info("downloading %s (%d MB), which finds people in images; this happens once", name, SIZE // 10**6)
    threading.Thread(target=fetch, name="download", daemon=True).start()
    blobs = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}" / "blobs"
    received, heard = 0, time.monotonic()
    while not wait([done], min(REPORT_INTERVAL, SILENCE)).done:
        size = sum(entry.stat().st_size for entry in blobs.glob("*.incomplete"))
        if size != received:
            received, heard = size, time.monotonic()
            log.info("downloaded %d of %d MB", received // 10**6, SIZE // 10**6)
        elif time.monotonic() - heard >= SILENCE:
            raise TimeoutError(f"nothing came for {SILENCE:g} s")
    return Path(done.result())
