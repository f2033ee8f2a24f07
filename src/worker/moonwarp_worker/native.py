"""moonwarp's library. src/library.rs is the other side."""

from __future__ import annotations

import ctypes
import glob
import re
import sys
from collections.abc import Callable

Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)


def load_newest_libstdcxx() -> None:
    """A process has one. conda's packages need conda's, and the user's C++ needs the system's."""
    folders = [
        glob.escape(sys.base_prefix) + "/lib",
        "/usr/lib64",
        "/usr/lib",
        "/usr/lib/*-linux-gnu",
    ]
    found = [path for folder in folders for path in glob.glob(f"{folder}/libstdc++.so.6.0.[0-9]*")]
    numbered = [(int(it[1]), it.string) for path in found if (it := re.search(r"\.(\d+)$", path))]
    if numbered and max(numbered)[1].startswith(sys.base_prefix):
        ctypes.CDLL(max(numbered)[1])


class Native:
    def __init__(self, path: str, device: str) -> None:
        load_newest_libstdcxx()
        self._library = ctypes.CDLL(path)
        self._library.moonwarp_serve.restype = ctypes.c_uint8
        self._copy = self._library.moonwarp_copy
        self._copy.argtypes = [ctypes.c_uint64, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_bool]
        self._copy.restype = ctypes.c_bool
        kind, index = device.split(":")
        self.gpu = int(index) if kind == "gpu" else None

    def serve(self, build: str, handler: Callable[[int, bytes, int], int | None]) -> int:
        return int(self._library.moonwarp_serve(build.encode(), Handler(handler)))

    def say_busy(self) -> None:
        self._library.moonwarp_say_busy()

    def read(self, address: int, host: int, size: int) -> None:
        """Copies from a GPU's buffer, once all queued work is over."""
        if size and not self._copy(address, host, size, False):
            raise RuntimeError("the copy from the GPU failed")

    def write(self, address: int, host: int, size: int) -> None:
        if self.gpu is None:
            ctypes.memmove(address, host, size)
        elif size and not self._copy(address, host, size, True):
            raise RuntimeError("the copy to the GPU failed")
