"""Threads that let a program exit and, unlike an executor's, outlive its main thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(job: Callable[..., T], *arguments: Any) -> Future[T]:
    """The future says when it is done. `Thread.join` cannot: after Ctrl-C it may report that too soon."""
    future = Future[T]()
    threading.Thread(target=fulfil, args=[future, job, *arguments], name="objectness", daemon=True).start()
    return future


def fulfil(future: Future[T], job: Callable[..., T], *arguments: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job(*arguments))
        except BaseException as error:
            future.set_exception(error)
