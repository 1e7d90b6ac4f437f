"""Running one function over a stream on every core, with the results in order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any

from levtprobe.errors import InputError

_FEWEST_ITEMS = 4  # With fewer, starting the processes takes longer than the work.
_MOST_WORKERS = 16  # One process reads for them all, and cannot feed more.
_function: Callable[[Any], Any]


def default_workers() -> int:
    return min(os.process_cpu_count() or 1, _MOST_WORKERS)


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`function` is sent to each process once, so it can keep a cache. Only a few items are queued at once."""
    items = iter(items)
    head = list(islice(items, _FEWEST_ITEMS))
    if workers == 1 or len(head) < _FEWEST_ITEMS:
        yield from map(function, chain(head, items))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (function,))
    pending: deque[Future[R]] = deque()
    try:
        for item in chain(head, items):
            pending.append(_submit(pool, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise InputError("A worker process died, perhaps for lack of memory. Try --workers 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _submit(pool: ProcessPoolExecutor, item: Any) -> Future[Any]:
    """A process that this starts inherits the blocked signal, so Ctrl-C reaches only the parent."""
    if sys.platform == "win32":
        return pool.submit(_call, item)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return pool.submit(_call, item)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # For Windows, where `_submit` cannot block it.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
