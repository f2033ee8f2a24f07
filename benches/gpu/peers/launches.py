"""Launches workloads through the driver, in the primary context that every peer uses too."""

import ctypes
import json
from pathlib import Path
from typing import Any

# As in workloads.lua.
FILL_BYTE = 0x3F


class Driver:
    def __init__(self) -> None:
        self.library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} gave CUDA error {code}")

    def function(self, image: Path, symbol: str) -> ctypes.c_void_p:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), image.read_bytes())
        self.call("cuModuleGetFunction", ctypes.byref(function), module, symbol.encode())
        return function

    def buffer(self, floats: int) -> ctypes.c_uint64:
        address, size = ctypes.c_uint64(), ctypes.c_size_t(4 * floats)
        self.call("cuMemAlloc_v2", ctypes.byref(address), size)
        self.call("cuMemsetD8Async", address, FILL_BYTE, size, None)
        return address


class Launch:
    def __init__(self, driver: Driver, workload: dict[str, Any], kernel: dict[str, Any]) -> None:
        self.driver, self.shape = driver, (*workload["grid"], *workload["block"], 0)
        self.function = driver.function(Path(kernel["image"]), kernel["symbol"])
        # For an `int`, the driver reads the first four bytes, which are the low ones.
        self.values = [
            ctypes.c_uint64(each) if isinstance(each, int) else driver.buffer(each["floats"])
            for each in workload["arguments"]
        ]
        self.pointers = (ctypes.c_void_p * len(self.values))(*map(ctypes.addressof, self.values))

    def __call__(self, stream: int = 0) -> None:
        handle = ctypes.c_void_p(stream)
        self.driver.call("cuLaunchKernel", self.function, *self.shape, handle, self.pointers, None)


def load(driver: Driver, workloads: Path, kernels: Path) -> dict[str, Launch]:
    """Each has run once, so that no peer times the loading of a kernel."""
    compiled = json.loads(kernels.read_text())
    launches = {
        workload["name"]: Launch(driver, workload, compiled[workload["kernel"]])
        for workload in json.loads(workloads.read_text())
    }
    for launch in launches.values():
        launch()
    driver.call("cuCtxSynchronize")
    return launches
