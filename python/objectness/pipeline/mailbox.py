"""The hand-over from a source's reader thread to its consumer."""

import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    """For one sender and one receiver."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._changed = threading.Condition(threading.Lock())
        self.closed = False

    def put(self, item: Item, capacity: int) -> None:
        """Adds an item, and then waits until there is room for another."""
        with self._changed:
            self._items.append(item)
            self._changed.notify()
            while len(self._items) >= capacity and not self.closed:
                self._changed.wait()

    def replace(self, item: Item) -> int:
        """Leaves only this item. Returns how many it displaced."""
        with self._changed:
            displaced = len(self._items)
            self._items.clear()
            self._items.append(item)
            self._changed.notify()
        return displaced

    def wait(self, seconds: float | None = None) -> bool:
        """Whether there is an item to take. Without one, the mailbox is closed or time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self.closed, seconds)
            return bool(self._items)

    def take(self) -> Item:
        with self._changed:
            self._changed.notify()
            return self._items.popleft()

    def close(self) -> None:
        """Ends every wait. What is inside can still be taken."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
