"""A cache that is bounded in bytes."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: T, size: int) -> None:
        if key in self._entries or size > self._capacity:
            return
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]
