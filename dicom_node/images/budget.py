"""A file that refuses to be read past a budget, so that a stuffed header is refused quickly."""

import zlib
from typing import BinaryIO

_CHUNK = 2**16  # deflate gains a thousandfold at most, so a chunk inflates to 64 MB


class OverBudget(Exception):
    pass


class BudgetedFile:
    """pydicom reads about twice for each element, so `reads` bounds the elements at any depth."""

    def __init__(self, file: BinaryIO, *, reads: int, size: int, inflated: int) -> None:
        self._inflated = inflated
        self._file, self._reads, self._size = file, reads, size
        self.seek, self.tell = file.seek, file.tell
        self.name = file.name

    def read(self, size: int = -1) -> bytes:
        self._reads -= 1
        self._size -= max(size, 0)
        if self._reads < 0 or self._size < 0:
            raise OverBudget
        if size < 0:
            self._check_inflated_size()
        return self._file.read(size)

    def _check_inflated_size(self) -> None:
        """pydicom reads to the end only to inflate a deflated data set, which it does at once."""
        start, size, inflater = self.tell(), 0, zlib.decompressobj(-zlib.MAX_WBITS)
        while chunk := self._file.read(_CHUNK):
            size += max(len(chunk), len(inflater.decompress(chunk)))
            if size > self._inflated:
                raise OverBudget
        self.seek(start)
