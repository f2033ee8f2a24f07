"""`calls.py do_bench SIZE` or `calls.py nvbench SIZE LIBRARY FLAG...` times a host function."""

import ctypes
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parents[2])

from gpu.peers.launches import Driver
from harness import PROJECT


def do_bench(size: int) -> None:
    """Prints the median of the Triton softmax, in microseconds."""
    sys.path.append(str(PROJECT / "scripts/kernels"))
    torch, softmax = import_module("torch"), import_module("softmax_triton").softmax
    logits = torch.empty(size, size, dtype=torch.bfloat16, device="cuda").uniform_(-1, 1)
    output = torch.empty_like(logits)
    testing = import_module("triton.testing")
    print(1e3 * testing.do_bench(lambda: softmax(output, logits), return_mode="median"))


def nvbench(size: int, library: str, *flags: str) -> None:
    """Times the very library that moonwarp has built of the cuBLAS example."""
    # Its kernels would hang if loaded behind its gate, and it cannot set this after `cuInit`.
    os.environ["CUDA_MODULE_LOADING"] = "EAGER"
    driver, call = Driver(), ctypes.CDLL(library).moonwarp_call
    factor, product = driver.buffer(size * size), driver.buffer(size * size)
    values = [product, factor, factor, ctypes.c_uint64(size)]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    message = ctypes.create_string_buffer(1024)

    def multiply(stream: int) -> None:
        if call(pointers, ctypes.c_void_p(stream), None, message):
            raise RuntimeError(message.value.decode())

    def workload(state: Any) -> None:
        state.exec(lambda sample: multiply(sample.get_stream().addressof()))

    multiply(0)
    driver.call("cuCtxSynchronize")
    bench = import_module("cuda.bench")
    bench.register(workload)
    bench.run_all_benchmarks(["calls", "--devices", "0", *flags])


if __name__ == "__main__":
    tool, size, *others = sys.argv[1:]
    if tool == "nvbench":
        nvbench(int(size), *others)
    else:
        do_bench(int(size))
