"""What differs between the array libraries: viewing a buffer, the stream, and a result."""

from __future__ import annotations

import abc
import ctypes
import importlib
import math
import sys
from typing import Any

from .dlpack import Exported, Region
from .native import Native

NAMES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}
KINDS = {"i": "int", "u": "uint", "f": "float"}


class Refusal(Exception):
    """A mistake that moonwarp itself has found, and which needs no traceback."""


class Unsupported(Refusal):
    """This device cannot run the function, so its state is skipped."""


def type_name(region: Region) -> str:
    return NAMES.get(region.element) or KINDS[region.element[0]] + region.element[1:]


def check_fits(shape: tuple[int, ...], is_whole: bool, region: Region) -> None:
    """A flat buffer takes any shape, and lengths of 1 do not count."""
    got, wanted = ([length for length in each if length != 1] for each in (shape, region.shape))
    if math.prod(got) != math.prod(wanted) or (got != wanted and min(len(got), len(wanted)) > 1):
        raise Refusal(f"it returned the shape {list(shape)}, for a buffer of {list(region.shape)}")
    if not is_whole and not region.is_float:
        raise Refusal(f"it returned floats, for a buffer of {region.element}")


class Library(abc.ABC):
    name: str

    def __init__(self, native: Native) -> None:
        self.native = native
        try:
            self.module: Any = importlib.import_module(self.name)
        except ModuleNotFoundError as error:
            raise Refusal(
                f"{sys.executable} has no {error.name}; install it, or choose another `python` or "
                "other `arrays`"
            ) from None

    @abc.abstractmethod
    def view(self, region: Region) -> Any: ...

    def mark(self, array: Any) -> object:
        """What must stay the same for a view to serve another call."""
        return array.shape, array.strides, array.dtype

    def reset(self, views: list[tuple[Region, Any]]) -> None:
        """Undoes what a call may have attached to the views."""

    def enter(self, stream: int, views: list[tuple[Region, Any]]) -> None:
        """Comes before each call."""

    def leave(self, views: list[tuple[Region, Any]]) -> None:
        """Comes after each call."""

    def is_view(self, region: Region, array: Any) -> bool:
        """Whether the array will see later changes to the buffer."""
        return True

    @abc.abstractmethod
    def settle(self, result: Any, region: Region) -> Any:
        """Does the work that a plain copy into the buffer would not: transposing, or converting.

        Integers are returned as they were, so that `store` can tell whether they fit.
        """

    @abc.abstractmethod
    def store(self, result: Any, region: Region, stream: int) -> None: ...


class Numpy(Library):
    """On a GPU its arrays are copies."""

    name = "numpy"

    def dtype(self, region: Region) -> Any:
        if region.element not in NAMES:
            return self.module.dtype(type_name(region))
        try:
            return getattr(importlib.import_module("ml_dtypes"), type_name(region))
        except ModuleNotFoundError:
            raise Refusal(f"NumPy has no {region.element}; install ml_dtypes") from None

    def view(self, region: Region) -> Any:
        if self.native.gpu is not None:
            return self.module.empty(region.shape, self.dtype(region))
        memory = (ctypes.c_char * region.size).from_address(region.address)
        return self.module.frombuffer(memory, self.dtype(region)).reshape(region.shape)

    def enter(self, stream: int, views: list[tuple[Region, Any]]) -> None:
        if self.native.gpu is not None:
            for region, array in views:
                self.native.read(region.address, array.ctypes.data, region.size)
            self._before = [array.tobytes() for _, array in views]

    def leave(self, views: list[tuple[Region, Any]]) -> None:
        """Copies back only what has changed, as two arguments may share memory."""
        if self.native.gpu is not None:
            for (region, array), before in zip(views, self._before):
                if array.tobytes() != before:
                    self.native.write(region.address, array.ctypes.data, region.size)
            self._before = []

    def settle(self, result: Any, region: Region) -> Any:
        result = self.module.asarray(result, order="C")
        if result.dtype.kind not in "biufV":
            raise Refusal(f"it returned an array of {result.dtype}, which no buffer holds")
        converted = result.astype(self.dtype(region), copy=False)
        return converted if region.is_float else result

    def store(self, result: Any, region: Region, stream: int) -> None:
        result = self.module.asarray(result)
        check_fits(result.shape, result.dtype.kind in "biu", region)
        converted = self.module.asarray(result, self.dtype(region), order="C")
        if not region.is_float and (converted != result).any():
            raise Refusal(f"it returned values that do not fit in {region.element}")
        self.native.write(region.address, converted.ctypes.data, region.size)


class Jax(Numpy):
    """JAX has streams of its own, so it is waited for, and its results go through the host."""

    name = "jax"

    def __init__(self, native: Native) -> None:
        super().__init__(native)
        self.jax, self.module = self.module, importlib.import_module("numpy")
        if native.gpu is not None:
            # Otherwise it opens every GPU, and makes new arrays on the first.
            self.jax.config.update("jax_cuda_visible_devices", str(native.gpu))

    def view(self, region: Region) -> Any:
        array = importlib.import_module("jax.dlpack").from_dlpack(Exported(region, self.native.gpu))
        if array.dtype.name != type_name(region):
            raise Refusal(f"JAX would make {region.element} narrower; set JAX_ENABLE_X64=1")
        return array

    def is_view(self, region: Region, array: Any) -> bool:
        return bool(array.unsafe_buffer_pointer() == region.address)

    def mark(self, array: Any) -> object:
        # Once a GPU's array has been read on the host, JAX keeps that copy for good.
        has_copy = self.native.gpu is not None and getattr(array, "_npy_value", None) is not None
        return array.is_deleted(), has_copy

    def enter(self, stream: int, views: list[tuple[Region, Any]]) -> None:
        pass

    def leave(self, views: list[tuple[Region, Any]]) -> None:
        pass

    def settle(self, result: Any, region: Region) -> Any:
        is_narrowed = region.bits <= 8 * result.dtype.itemsize
        self.jax.block_until_ready(result.astype(self.dtype(region)) if is_narrowed else result)
        return result


class Torch(Library):
    name = "torch"

    def __init__(self, native: Native) -> None:
        super().__init__(native)
        self._streams: dict[int, Any] = {}
        if native.gpu is not None:
            if not self.module.cuda.is_available():
                raise Refusal(
                    f"torch {self.module.__version__} cannot use the GPU; install a build for CUDA, "
                    'or set arrays = "numpy"'
                )
            self.module.cuda.set_device(native.gpu)

    def view(self, region: Region) -> Any:
        # Older versions take no 8-bit floats through DLPack.
        exported = region._replace(element="u8") if region.is_float8 else region
        tensor = self.module.from_dlpack(Exported(exported, self.native.gpu))
        return tensor.view(getattr(self.module, type_name(region))) if region.is_float8 else tensor

    def mark(self, array: Any) -> object:
        return array.data_ptr(), array.shape, array.stride(), array.requires_grad

    def reset(self, views: list[tuple[Region, Any]]) -> None:
        for _, array in views:
            if array.requires_grad and array.is_leaf:
                array.requires_grad, array.grad = False, None

    def enter(self, stream: int, views: list[tuple[Region, Any]]) -> None:
        if self.native.gpu is not None:
            if stream not in self._streams:
                self._streams[stream] = self.module.cuda.ExternalStream(stream, self.native.gpu)
            self.module.cuda.set_stream(self._streams[stream])

    def settle(self, result: Any, region: Region) -> Any:
        if result.is_complex():
            raise Refusal("it returned complex numbers; return torch.view_as_real of them")
        result, wanted = result.resolve_neg().contiguous(), getattr(self.module, type_name(region))
        converted = result if result.dtype is wanted else result.to(wanted)
        return converted if region.is_float else result

    def store(self, result: Any, region: Region, stream: int) -> None:
        check_fits(tuple(result.shape), not result.is_floating_point(), region)
        if self.native.gpu is not None and not result.is_cuda:
            result = result.to(f"cuda:{self.native.gpu}")
        self.enter(stream, [])
        target, result = self.view(region), result.detach().reshape(region.shape)
        if result.data_ptr() != region.address or result.dtype != target.dtype:
            target.copy_(result)
        may_wrap = not region.is_float and result.dtype != target.dtype
        if may_wrap and not self.module.equal(target.to(result.dtype), result):
            raise Refusal(f"it returned values that do not fit in {region.element}")


class Cupy(Library):
    name = "cupy"

    def __init__(self, native: Native) -> None:
        if native.gpu is None:
            raise Unsupported("it needs a GPU: CuPy")
        super().__init__(native)
        self.module.cuda.Device(native.gpu).use()

    def view(self, region: Region) -> Any:
        return self.module.from_dlpack(Exported(region, self.native.gpu))

    def enter(self, stream: int, views: list[tuple[Region, Any]]) -> None:
        self.module.cuda.ExternalStream(stream, self.native.gpu).use()

    def settle(self, result: Any, region: Region) -> Any:
        result = self.module.ascontiguousarray(result)
        converted = result.astype(type_name(region), copy=False)
        return converted if region.is_float else result

    def store(self, result: Any, region: Region, stream: int) -> None:
        check_fits(result.shape, result.dtype.kind in "biu", region)
        self.enter(stream, [])
        target, result = self.view(region), result.reshape(region.shape)
        self.module.copyto(target, result, casting="unsafe")
        if not region.is_float and result.dtype != target.dtype and (target != result).any():
            raise Refusal(f"it returned values that do not fit in {region.element}")


LIBRARIES: dict[str, type[Library]] = {"torch": Torch, "cupy": Cupy, "numpy": Numpy, "jax": Jax}


class Libraries:
    """Each library is imported when it is first needed."""

    def __init__(self, native: Native) -> None:
        self._native = native
        self._made: dict[str, Library] = {}
        self._by_type: dict[type, Library] = {}

    def named(self, name: str) -> Library:
        if name not in self._made:
            self._made[name] = LIBRARIES[name](self._native)
        return self._made[name]

    def of(self, result: object) -> Library:
        """Only a library's own type will do, as another may compute its values when they are read."""
        kind = type(result)
        if kind not in self._by_type:
            self._by_type[kind] = self.named(library_name(kind))
        return self._by_type[kind]


def library_name(kind: type) -> str:
    torch, numpy, cupy, jax = map(sys.modules.get, ["torch", "numpy", "cupy", "jax"])
    if torch and kind in (torch.Tensor, torch.nn.Parameter):
        return "torch"
    if cupy and kind is cupy.ndarray:
        return "cupy"
    if jax and kind.__module__.startswith("jaxlib") and kind.__name__ == "ArrayImpl":
        return "jax"
    if kind in (int, float, bool) or (
        numpy and (kind is numpy.ndarray or kind in numpy.ScalarType)
    ):
        return "numpy"
    raise Refusal(
        f"it returned a {kind.__name__}, whose values may not have been computed yet; return a "
        "plain array of torch, CuPy, NumPy or JAX"
    )
