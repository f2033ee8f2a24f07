"""Telling the host that Python is compiling, so that `launch_timeout` covers only a real hang."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

PERIOD = 0.1
COMPILERS = (
    "importlib._bootstrap",
    "torch._dynamo.convert_frame",
    "torch._inductor.compile_fx",
    "torch._inductor.async_compile",
    "torch._inductor.codecache",
    "torch._inductor.runtime.benchmarking",
    "torch.utils.cpp_extension",
    "triton.compiler",
    "triton.runtime.build",
    "triton.testing",
    "cupy.cuda.compiler",
    "jax._src.compiler",
    "numba.core.compiler",
)


def is_compiling(frame: FrameType | None) -> bool:
    """An autotuner's kernel that hangs does so in `synchronize`."""
    while frame and frame.f_code.co_name != "synchronize":
        if str(frame.f_globals.get("__name__")).startswith(COMPILERS):
            return True
        frame = frame.f_back
    return False


@contextlib.contextmanager
def heartbeat(say_busy: Callable[[], None]) -> Iterator[None]:
    """Its thread ends with the block, so it never runs beside a timed call or an answer."""
    watched, is_over = threading.get_ident(), threading.Event()

    def beat() -> None:
        while not is_over.wait(PERIOD):
            if is_compiling(sys._current_frames().get(watched)):
                say_busy()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
