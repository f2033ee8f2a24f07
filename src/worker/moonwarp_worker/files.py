"""Where modules come from, and which other files the user's code reads."""

from __future__ import annotations

import builtins
import contextlib
import io
import os
import re
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")
OURS = os.path.join(os.path.dirname(__file__), "")
GENERATED = tuple(
    os.path.join(folder, "")
    for folder in (
        tempfile.gettempdir(),
        os.path.expanduser("~/.cache"),
        os.path.expanduser("~/.triton"),
    )
)
C_ENDINGS = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp")
LOCAL_INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def is_installed(path: str) -> bool:
    return "-packages/" in path


def is_watched(path: str, searched: tuple[str, ...]) -> bool:
    """Python's own modules go with its binary, and a compiler's output with its input."""
    is_near = path.startswith(searched) or not path.startswith(GENERATED)
    return is_installed(path) or (is_users(path) and is_near)


def stamp(path: str) -> object:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None


def file_of(module: object) -> str | None:
    """Some modules import more when they are asked for an attribute."""
    is_module = issubclass(type(module), ModuleType)
    path = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
    return path if isinstance(path, str) and os.path.isabs(path) else None


def places_of(module: object) -> list[str]:
    """A folder with no __init__.py is a package with no file, so a path inside it stands for it."""
    if path := file_of(module):
        return [os.path.normpath(path)]
    folders = vars(module).get("__path__", []) if type(module) is ModuleType else []
    with contextlib.suppress(KeyError):  # Its parent is not imported at the moment.
        return [os.path.normpath(f"{folder}/__init__.py") for folder in folders]
    return []


def is_users(path: str) -> bool:
    return not is_installed(path) and not path.startswith((STANDARD, OURS))


def with_headers(paths: list[str]) -> set[str]:
    """A compiler reads an extension's headers where Python cannot see it."""
    found, pending = set(paths), [path for path in paths if path.endswith(C_ENDINGS)]
    while pending:
        path = pending.pop()
        with contextlib.suppress(OSError), open(path, "rb") as file:
            for name in LOCAL_INCLUDE.findall(file.read()):
                header = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(name)))
                if header not in found and os.path.isfile(header):
                    found.add(header)
                    pending.append(header)
    return found


@contextlib.contextmanager
def watching_reads(note: Callable[[str], None]) -> Iterator[None]:
    """An audit hook could not be taken out again, and would slow the timed calls."""
    real = builtins.open

    def watched(file: Any, mode: str = "r", *others: Any, **named: Any) -> Any:
        if isinstance(file, (str, os.PathLike)) and set(mode) <= set("rbt"):
            note(os.path.abspath(os.fsdecode(file)))
        return real(file, mode, *others, **named)

    builtins.open = io.open = watched
    try:
        yield
    finally:
        builtins.open = io.open = real
