"""Reading each camera's recording by itself, as calibration and checking do."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from os import cpu_count
from threading import Event
from typing import TypeVar

from kde_tracker.arrays import Image
from kde_tracker.errors import InputError
from kde_tracker.io.footage import Footage, scaled_to

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Stream = Iterator[tuple[float, Image]]


def read_each(footage: Footage, work: Callable[[str, Stream], Result], *, grey: bool, seconds: float = math.inf,
              faults: list[str] | None = None) -> list[Result]:
    """`work(name, frames)` for every camera, side by side, on its first `seconds`. Times include the offsets.

    A recording that breaks off gives the frames before the break; the reason goes to `faults`, or else to the log.
    """
    stop = Event()

    def frames(name: str) -> Stream:
        size, start = footage.sizes[name], None
        try:
            with closing(footage.sources[name].frames(grey=grey, threads=1)) as stream:
                for time, image in stream:
                    start = time if start is None else start
                    if stop.is_set() or time - start > seconds:
                        return
                    yield time + footage.offsets.get(name, 0.0), scaled_to(image, size, f"a frame of {name}")
        except InputError as error:
            (log.warning if faults is None else faults.append)(str(error))

    with ThreadPoolExecutor(len(footage.sources) if footage.live else cpu_count()) as pool:
        try:
            return list(pool.map(lambda name: work(name, frames(name)), footage.sources))
        finally:
            stop.set()  # so that Ctrl-C, or one camera's error, does not wait for the others
