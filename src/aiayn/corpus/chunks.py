"""Cutting a stream of lines into chunks of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from typing import Any, TypeVar

from aiayn.base.errors import UserError

T = TypeVar("T")

MAX_LINES, MAX_CHARACTERS = 2_000, 400_000
PAUSE_SECONDS = 0.05
_END, _PAUSE = object(), object()


def chunks(items: Iterable[T], size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """If reading fails, the lines before the fault still come out first."""
    chunk: list[T] = []
    characters = 0
    try:
        for item in items:
            if item is not _PAUSE:
                chunk.append(item)
                characters += size(item)
            if chunk and (
                item is _PAUSE or len(chunk) >= MAX_LINES or characters >= MAX_CHARACTERS
            ):
                yield chunk
                chunk, characters = [], 0
    except UserError:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def chunks_on_arrival(lines: Iterable[str]) -> Iterator[list[str]]:
    """For a terminal or a pipe: a chunk also ends when the writer pauses, as if for an answer."""
    queue: Queue[Any] = Queue(maxsize=64)

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(_END)
        except Exception as error:
            queue.put(error)

    def arrivals() -> Iterator[Any]:
        while True:
            try:
                item = queue.get(timeout=PAUSE_SECONDS)
            except Empty:
                yield _PAUSE
                item = queue.get()
            if item is _END:
                return
            if isinstance(item, Exception):
                raise item
            yield item

    Thread(target=read, daemon=True).start()
    return chunks(arrivals())
