"""A file that refuses to be read past a budget, so that a stuffed header is refused quickly."""

from typing import BinaryIO


class OverBudget(Exception):
    pass


class BudgetedFile:
    """pydicom reads about twice for each element, so `reads` bounds the elements at any depth."""

    def __init__(self, file: BinaryIO, *, reads: int, size: int) -> None:
        self._file, self._reads, self._size = file, reads, size
        self.seek, self.tell = file.seek, file.tell
        self.name = file.name

    def read(self, size: int = -1) -> bytes:
        self._reads -= 1
        self._size -= max(size, 0)
        if self._reads < 0 or self._size < 0:
            raise OverBudget
        return self._file.read(size)
