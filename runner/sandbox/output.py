"""A command's output, held in bounded memory."""

KEPT_BYTES = 500_000  # at each end
FLOOD_BYTES = 100_000_000


class Output:
    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    @property
    def flooded(self) -> bool:
        return self._size > FLOOD_BYTES

    def add(self, chunk: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-KEPT_BYTES]
        self._size += len(chunk)

    def text(self) -> str:
        left_out = self._size - len(self._head) - len(self._tail)
        marker = f"\n[{left_out:,} bytes left out]\n" if left_out else ""
        return (self._head + marker.encode() + self._tail).decode(errors="replace")
