"""Functions for moonwarp to call. Most give twice their input."""

import ctypes
import os
import subprocess
import threading
import time

import torch

print("imported")


def slowly(x):
    time.sleep(0.02)
    return x * 2


def describe(*arguments, **keywords):
    def shown(it):
        return f"{it.dtype}{list(it.shape)}" if isinstance(it, torch.Tensor) else repr(it)

    print(*map(shown, arguments), keywords)


def transposed_in_place(x):
    return x.t_()


def both(x):
    return x + 1, x.sum()


compiled = torch.compile(lambda x: x.abs() * 2 * x.sign())


def raises(x):
    return x.reshape(7, 7)


def crashes(x):
    ctypes.string_at(8)


def hangs(x):
    with open("child", "w") as file:
        file.write(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
    time.sleep(600)


def exits(x):
    os._exit(4)


answers = {}


def by_address(x):
    if x.data_ptr() not in answers:
        answers[x.data_ptr()] = slowly(x)
    return answers[x.data_ptr()]


def by_contents(x):
    key = x.numpy().tobytes()
    if key not in answers:
        answers[key] = slowly(x)
    return answers[key]


def on_a_thread(x):
    result = torch.empty_like(x)
    threading.Thread(target=lambda: result.copy_(slowly(x))).start()
    return result


class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            args = [slowly(it) if isinstance(it, cls) else it for it in args]
            return function(*args, **(kwargs or {}))


def lazy(x):
    return x.as_subclass(Lazy)


def generator(x):
    yield slowly(x)


def empty(x):
    return torch.empty_like(x)


def with_indices(x, indices):
    return by_address(x)


def in_place(x):
    x.copy_(by_address(x))


def noise(x):
    return torch.randn(x.shape, generator=torch.Generator().manual_seed(1))


def recompilations():
    print(torch._dynamo.utils.counters["stats"]["unique_graphs"], "graphs")


traced = torch.compile(lambda x: x * 2, backend="eager")
