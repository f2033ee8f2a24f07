"""A buffer as an object that any array library can view, by the DLPack protocol."""

from __future__ import annotations

import ctypes
import math
from typing import NamedTuple

CPU, CUDA = 1, 2
CAPSULE_NAME = b"dltensor"
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "bf": 4, "f8e4m3": 10, "f8e5m2": 12}

_libc = ctypes.CDLL(None)
_libc.calloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
_libc.calloc.restype = ctypes.c_void_p
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Region(NamedTuple):
    address: int
    element: str
    shape: tuple[int, ...]

    @property
    def is_float8(self) -> bool:
        return self.element.startswith("f8")

    @property
    def is_float(self) -> bool:
        return self.element[0] in "fb"

    @property
    def bits(self) -> int:
        return 8 if self.is_float8 else int(self.element.lstrip("iufb"))

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) * self.bits // 8


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


class Exported:
    def __init__(self, region: Region, gpu: int | None) -> None:
        self._region = region
        self._device = (CPU, 0) if gpu is None else (CUDA, gpu)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, *_: object, **__: object) -> object:
        """The worker orders the streams itself, so the consumer's stream does not matter."""
        region, header = self._region, ctypes.sizeof(ManagedTensor)
        shape, rank = region.shape, len(region.shape)
        # One block holds it all, so that C's `free` can be the deleter, on any thread.
        block = _libc.calloc(1, header + 16 * rank)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
        (ctypes.c_int64 * (2 * rank)).from_address(block + header)[:] = [*shape, *strides]
        tensor = ManagedTensor.from_address(block)
        tensor.data = region.address
        tensor.device_type, tensor.device_id = self._device
        tensor.code = TYPE_CODES[
            region.element if region.is_float8 else region.element.rstrip("0123456789")
        ]
        tensor.ndim, tensor.bits, tensor.lanes = rank, region.bits, 1
        tensor.shape, tensor.strides = block + header, block + header + 8 * rank
        tensor.deleter = ctypes.cast(_libc.free, ctypes.c_void_p)
        return _new_capsule(block, CAPSULE_NAME, None)
