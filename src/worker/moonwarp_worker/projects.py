"""The user's own modules. Each folder has its own, so that two versions of one can run side by side."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import importlib.machinery as machinery
import importlib.util
import os
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")
OURS = os.path.join(os.path.dirname(__file__), "")
GENERATED = tuple(
    os.path.join(folder, "")
    for folder in (tempfile.gettempdir(), os.path.expanduser("~/.cache"), os.path.expanduser("~/.triton"))
)


def is_installed(path: str) -> bool:
    return "-packages/" in path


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


class SourceLoader(machinery.SourceFileLoader):
    """Python's bytecode would miss an edit of the same size within a second, and litter the folder."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class Project:
    def __init__(self, folder: str) -> None:
        self.folder = os.path.join(os.path.normpath(folder), "")
        self.modules: dict[str, ModuleType] = {}
        self.stamps: dict[str, object] = {}

    def holds(self, path: str) -> bool:
        is_foreign = is_installed(path) or path.startswith((STANDARD, OURS))
        return os.path.normpath(path).startswith(self.folder) and not is_foreign


class Projects:
    def __init__(self) -> None:
        self._all: dict[str, Project] = {}
        self.current: Project | None = None
        self._seen: dict[str, object] = dict(sys.modules)
        self._opened: list[str] = []
        self.module_count = len(sys.modules)
        sys.path_hooks.insert(0, self._finder)

    def _finder(self, folder: str) -> machinery.FileFinder:
        folder = os.path.abspath(folder)
        if not os.path.isdir(folder) or not self._is_own(os.path.join(folder, "a")):
            raise ImportError
        return machinery.FileFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (SourceLoader, machinery.SOURCE_SUFFIXES),
        )

    def _is_own(self, path: str) -> bool:
        return self.current is not None and self.current.holds(path)

    def enter(self, project: Project) -> None:
        for name in self.current.modules if self.current else ():
            sys.modules.pop(name, None)
        sys.modules.update(project.modules)
        self._seen.update(project.modules)
        # The first entry was this worker's own folder.
        sys.path[0] = project.folder.rstrip("/") or "/"
        self.current, self.module_count = project, len(sys.modules)

    def open(self, folder: str) -> Project:
        """Makes the folder's project the current one. After an edit that is a new one."""
        folder = os.path.normpath(folder)
        project = self._all.get(folder)
        if not project or any(stamp(path) != old for path, old in project.stamps.items()):
            project = self._all[folder] = Project(folder)
            importlib.invalidate_caches()
        if project is not self.current:
            self.enter(project)
        return project

    def import_file(self, path: str) -> ModuleType:
        assert self.current
        path = os.path.normpath(path)
        for module in self.current.modules.values():
            if file_of(module) == path:
                return module
        name = os.path.basename(path)[: -len(".py")]
        # A file such as triton.py must not hide the package that it imports.
        if name in sys.modules or not name.isidentifier() or machinery.PathFinder.find_spec(name, sys.path[1:]):
            name = f"moonwarp_{len(self.current.modules)}_" + "".join(filter(str.isidentifier, name))
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceLoader(name, path))
        assert spec and spec.loader
        self._opened.append(path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        return module

    @contextlib.contextmanager
    def watching_files(self) -> Iterator[None]:
        """Notes the project's files that are opened, such as the sources of a C++ extension."""
        real = builtins.open

        def watched(file: Any, mode: str = "r", *others: Any, **named: Any) -> Any:
            if isinstance(file, (str, os.PathLike)) and set(mode) <= set("rbt"):
                self._opened.extend(filter(self._is_own, [os.path.abspath(os.fsdecode(file))]))
            return real(file, mode, *others, **named)

        builtins.open = watched
        try:
            yield
        finally:
            builtins.open = real

    def take_news(self) -> list[str]:
        """The files that have been read since the last time, less Python's own and generated ones."""
        read, self._opened = self._opened, []
        searched = tuple(os.path.join(os.path.abspath(folder), "") for folder in sys.path)
        for name, module in list(sys.modules.items()):
            if self._seen.get(name) is module:
                continue
            self._seen[name] = module
            path = file_of(module)
            # A folder with no __init__.py is a package with no file.
            folders = [] if path or type(module) is not ModuleType else vars(module).get("__path__", [])
            if self.current and any(map(self._is_own, [path] if path else [f"{it}/a" for it in folders])):
                self.current.modules[name] = module
            if path and (is_installed(path) or not path.startswith((STANDARD, OURS))):
                if path.startswith(searched) or not path.startswith(GENERATED):
                    read.append(path)
        if self.current:
            self.current.stamps.update((path, stamp(path)) for path in read if self._is_own(path))
        self.module_count = len(sys.modules)
        return read
