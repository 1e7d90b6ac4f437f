"""Seeded samples, for judging a whole file at a cost that does not grow with its size."""

from collections.abc import Sequence
from random import Random


def sample[T](items: Sequence[T], size: int) -> Sequence[T]:
    return items if len(items) <= size else Random(0).sample(items, size)


class Reservoir[T]:
    """A uniform sample of a stream, by reservoir sampling."""

    def __init__(self, size: int) -> None:
        self.items: list[T] = []
        self._size, self.seen, self._random = size, 0, Random(0).random

    def add(self, item: T) -> None:
        self.seen += 1
        if self.seen <= self._size:
            self.items.append(item)
        elif (place := int(self._random() * self.seen)) < self._size:
            self.items[place] = item
