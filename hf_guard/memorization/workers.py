"""Run one function over a stream of tasks on several cores, in order and with few tasks in memory."""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice
from typing import Any, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_TASKS_BEFORE_WORKERS = 16  # starting them costs more than it saves on a small data set
_MOST_WORKERS = 8  # the process that reads the rows cannot feed more
_work: Callable[[Any], Any]


def worker_count() -> int:
    """Workers inherit the function by forking, which is safe only on Linux. `OMP_NUM_THREADS` limits them."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(1, min(cores, _MOST_WORKERS, int(os.environ.get("OMP_NUM_THREADS") or cores)))


def in_workers(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    tasks, count = iter(tasks), worker_count()
    if count == 1:
        yield from map(work, tasks)
        return
    yield from map(work, islice(tasks, _TASKS_BEFORE_WORKERS))
    pending: deque[Future[Outcome]] = deque()
    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work,)) as pool:
            for task in tasks:
                pending.append(pool.submit(_run, task))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
    except BrokenExecutor:
        raise OSError(
            "A worker process was killed, most likely for lack of memory. Run again with OMP_NUM_THREADS=1."
        ) from None


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker holds private text, and would outlive a parent that is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Any) -> Any:
    return _work(task)
