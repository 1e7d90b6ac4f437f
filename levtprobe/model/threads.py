"""Running independent batches on several threads at once.

A batch is many small matrix products, with Python code and kernels between them. If all cores share one product, they
all wait for that serial work. If each core has a batch of its own, they do not.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch

_MOST_THREADS = 4  # Further threads would only wait for the global interpreter lock.
_SWITCH_SECONDS = 1e-4  # How long a thread waits for that lock. Python's default is 5 ms.


def thread_count(device: torch.device) -> int:
    return min(_MOST_THREADS, torch.get_num_threads()) if device.type == "cpu" else 1


def map_in_threads[T, R](work: Callable[[T], R], batches: Sequence[T], device: torch.device) -> Iterator[R]:
    """`map(work, batches)`, a few batches ahead of its reader. The workers share out torch's threads."""
    threads, workers = torch.get_num_threads(), min(thread_count(device), len(batches))
    if workers < 2:
        yield from map(work, batches)
        return

    def take_share() -> None:
        torch.get_num_threads()  # On its first use, a thread copies the global count, which would undo the next line.
        torch.set_num_threads(threads // workers)

    pool, interval = ThreadPoolExecutor(workers, initializer=take_share), sys.getswitchinterval()
    pending: deque[Future[R]] = deque()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        sys.setswitchinterval(interval)
        torch.set_num_threads(threads)
