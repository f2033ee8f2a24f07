"""Answers the worker's requests. src/worker/calls/python.rs is the other side."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import importlib
import json
import os
import platform
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from .arrays import Libraries, Library, Refusal, Unsupported
from .dlpack import Region
from .files import OURS, watching_reads
from .heartbeat import heartbeat
from .native import Native
from .projects import Project, Projects

MAX_PREPARED = 1024
VERSIONED = ("torch", "triton", "cupy", "jax")
NOT_YET_RUN = (types.GeneratorType, types.CoroutineType)

Answer = dict[str, object]


class Function(NamedTuple):
    target: Any
    title: str
    library: Library
    project: Project


class Call:
    """A function with its arguments made."""

    def __init__(self, function: Function, request: dict[str, Any]) -> None:
        self.function, self._request = function, request
        self.targets = [region_of(each) for each in request["results"]]
        self.make_arguments()
        # A call of this kind may compile when it first runs.
        self.kind = request["function"], *(region[1:] for region, _ in self.views)

    def make_arguments(self) -> None:
        library = self.function.library
        self.views: list[tuple[Region, Any]] = []
        self.arguments = self._made(self._request["arguments"])
        self.keywords = self._made({"dict": self._request["keywords"]})
        self.target = self.function.target
        # A Triton kernel needs its grid first.
        if "grid" in self.keywords and type(self.target).__module__.startswith("triton."):
            grid = self.keywords.pop("grid")
            self.target = self.target[tuple(grid) if isinstance(grid, list) else (grid,)]
        self.marks = self.current_marks()
        self.has_copies = not all(library.is_view(*view) for view in self.views)

    def renew_spoilt_arguments(self) -> None:
        if self.has_copies or self.marks != self.current_marks():
            self.make_arguments()

    def current_marks(self) -> list[object]:
        return [self.function.library.mark(array) for _, array in self.views]

    def _made(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._made(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "dict":
            return {name: self._made(member) for name, member in content.items()}
        if kind == "array":
            region = region_of(content)
            self.views.append((region, self.function.library.view(region)))
            return self.views[-1][1]
        return int(content) if kind == "int" else float(content)


def region_of(described: dict[str, Any]) -> Region:
    return Region(described["address"], described["element"], tuple(described["shape"]))


class Host:
    def __init__(self, native: Native) -> None:
        self._native, self._libraries, self._projects = native, Libraries(native), Projects()
        self._functions: list[Function] = []
        self._prepared: dict[bytes, Call] = {}
        self._results: dict[Call, list[Any]] = {}
        self._warm_kinds: set[object] = set()
        self._title, self._answer = "", b""
        self._news = [os.path.realpath(sys.executable)]
        self._operations = [self._import, self._prepare, self._call, self._collect, self._forget]

    def handle(self, operation: int, request: bytes, stream: int) -> int | None:
        try:
            answer = self._operations[operation](request, stream)
        except BaseException as error:  # noqa: BLE001 - none can pass through Rust
            self._results.clear()
            self._news += self._projects.take_news()
            answer = {"error": self._describe(error), "unsupported": is_unsupported(error)}
        if answer is None:
            return None
        answer["read"], self._news = self._news, []
        # Rust takes no lone surrogate, which stands for a byte that is not UTF-8.
        self._answer = json.dumps(answer, ensure_ascii=False).encode(errors="replace")
        return ctypes.cast(ctypes.c_char_p(self._answer), ctypes.c_void_p).value

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, Refusal):
            return f"{self._title}: {error}"
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [
            frame
            for frame in report.stack
            if not frame.filename.startswith((OURS, "<frozen", importlib.__file__))
        ]
        summary = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(": ")
        details = (
            "".join(report.format()).rstrip()
            if report.stack or report.__cause__ or isinstance(error, SyntaxError)
            else ""
        )
        return f"{self._title} raised {summary}\n{details}".rstrip()

    @contextlib.contextmanager
    def _first_time(self) -> Iterator[None]:
        compile_each_shape_alone()
        with heartbeat(self._native.say_busy), watching_reads(self._projects.note_opened):
            yield

    def _take_news(self) -> None:
        if self._projects.has_news():
            self._news += self._projects.take_news()
            self._projects.versions.check_operators()

    def _import(self, request: bytes, _: int) -> Answer:
        asked = json.loads(request)
        file, name = asked["file"], asked["name"]
        self._title = f"{name} in {os.path.basename(file)}" if file else f"{asked['module']}.{name}"
        versions = self._projects.versions
        versions.roots = asked["roots"]
        project = self._projects.open(asked["folder"])
        versions.enter(project.folder)
        # Each state imports its functions again, and may give them new constants to compile for.
        self._warm_kinds.clear()
        with self._first_time():
            library = self._libraries.named(asked["arrays"])
            module = (
                self._projects.import_file(file)
                if file
                else importlib.import_module(asked["module"])
            )
            target = functools.reduce(getattr, name.split("."), module)
        self._take_news()
        versions.check_operators()
        if not callable(target):
            raise Refusal(f"it is a {type(target).__name__}, and no function")
        function = Function(target, self._title, library, project)
        known = [
            at
            for at, other in enumerate(self._functions)
            if other[1:] == function[1:] and other.target is target
        ]
        if not known:
            self._functions.append(function)
        names = {library.name, *filter(sys.modules.__contains__, VERSIONED)}
        used = [f"{name} {getattr(sys.modules[name], '__version__', '')}".strip() for name in names]
        return {
            "imported": {
                "id": known[0] if known else len(self._functions) - 1,
                "versions": [f"Python {platform.python_version()}", *used],
                "own_files": [*project.stamps, *versions.files_in_use()],
            }
        }

    def _find(self, request: bytes) -> Call:
        if request not in self._prepared:
            if len(self._prepared) == MAX_PREPARED:
                del self._prepared[next(iter(self._prepared))]
            asked = json.loads(request)
            function = self._functions[asked["function"]]
            self._title = function.title
            self._prepared[request] = Call(function, asked)
        call = self._prepared[request]
        self._title = call.function.title
        if call.function.project is not self._projects.current:
            self._take_news()
            self._projects.enter(call.function.project)
        return call

    def _prepare(self, request: bytes, _: int) -> None:
        call = self._find(request)
        call.function.library.reset(call.views)
        call.renew_spoilt_arguments()

    def _call(self, request: bytes, stream: int) -> None:
        """This is inside the time."""
        call = self._find(request)
        # The allocator can then use the last result's memory again, as it would in a loop.
        self._results.pop(call, None)
        if call.kind in self._warm_kinds:
            return self._run(call, stream)
        with self._first_time():
            self._run(call, stream)
        self._warm_kinds.add(call.kind)

    def _run(self, call: Call, stream: int) -> None:
        library = call.function.library
        # In a batch, nothing comes between one call and the next.
        library.reset(call.views)
        call.renew_spoilt_arguments()
        library.enter(stream, call.views)
        result = call.target(*call.arguments, **call.keywords)
        if isinstance(result, NOT_YET_RUN):
            result.close()
            raise Refusal(f"it returned a {type(result).__name__}, so its work has not been done")
        library.leave(call.views)
        if call.targets:
            results = list(result) if isinstance(result, (tuple, list)) else [result]
            if result is None or len(results) < len(call.targets):
                count = 0 if result is None else len(results)
                raise Refusal(f"it returned {count} arrays, and `into` names {len(call.targets)}")
            pairs = zip(results, call.targets)
            self._results[call] = [self._libraries.of(it).settle(it, to) for it, to in pairs]
        elif result is not None and (jax := sys.modules.get("jax")):
            jax.block_until_ready(result)

    def _collect(self, _: bytes, stream: int) -> Answer | None:
        results, self._results = self._results, {}
        for call, arrays in results.items():
            self._title = call.function.title
            for array, region in zip(arrays, call.targets):
                self._libraries.of(array).store(array, region, stream)
        self._take_news()
        return {} if self._news else None

    def _forget(self, _: bytes, __: int) -> None:
        self._prepared.clear()


def compile_each_shape_alone() -> None:
    """By default a second shape would get slower code for any shape, and a ninth no compiling."""
    if config := sys.modules.get("torch._dynamo.config"):
        settings: Any = config
        settings.automatic_dynamic_shapes = False
        settings.cache_size_limit = settings.accumulated_cache_size_limit = sys.maxsize


def is_unsupported(error: BaseException) -> bool:
    """Triton's error means a configuration that needs more shared memory than the GPU has."""
    return isinstance(error, Unsupported) or type(error).__name__ == "OutOfResources"


def main() -> None:
    library, build, device = sys.argv[1:]
    # The user's modules may parse the arguments when they are imported.
    del sys.argv[1:]
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    native = Native(library, device)
    code = native.serve(build, Host(native).handle)
    # A normal exit would wait for the user's threads.
    atexit._run_exitfuncs()
    ctypes.CDLL(None).fflush(None)
    os._exit(code)
