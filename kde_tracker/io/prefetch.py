"""Running a generator a few items ahead, in a thread of its own."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")

CLOSING_SECONDS = 1.0  # a reader stuck on a silent camera is left to its own time-out


@contextmanager
def prefetched(items: Generator[Item, None, None], depth: int = 4) -> Iterator[Iterator[Item]]:
    """Yield an iterator over `items` that keeps at most `depth` of them ready. An error is raised in its turn."""
    ready: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    room: SimpleQueue[None] = SimpleQueue()  # a token per free place
    stopped = Event()

    def produce() -> None:
        try:
            with closing(items):
                while room.get() is None and not stopped.is_set():
                    ready.put((next(items), None))
        except BaseException as ending:  # StopIteration included
            ready.put((None, ending))

    def consume() -> Iterator[Item]:
        while True:
            item, ending = ready.get()
            if isinstance(ending, StopIteration):
                return
            if ending is not None:
                raise ending
            room.put(None)
            yield item

    for _ in range(depth):
        room.put(None)
    thread = Thread(target=produce, daemon=True)
    thread.start()
    try:
        yield consume()
    finally:
        stopped.set()
        room.put(None)
        thread.join(CLOSING_SECONDS)
