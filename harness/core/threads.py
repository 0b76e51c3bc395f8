"""Running tasks in other threads, a few ahead of the caller that reads their results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_T = TypeVar("_T")


def run_ahead(tasks: Iterable[Callable[[], _T]], thread_count: int, max_pending: int, name: str) -> Iterator[_T]:
    """Yield the result of each task in order.

    Args:
        tasks: The tasks, which are taken only as there is room for them.
        thread_count: The number of tasks that run at a time.
        max_pending: The most tasks that have been taken and whose results have not been yielded.
        name: The start of the threads' names.
    """
    pending: deque[Future[_T]] = deque()
    with ThreadPoolExecutor(thread_count, thread_name_prefix=name) as threads:
        for task in tasks:
            pending.append(threads.submit(task))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
