"""The user's own modules. Each folder has its own, so that files of one name do not meet."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib import machinery
from types import CodeType, ModuleType

from .files import file_of, is_users, is_watched, places_of, stamp, with_headers
from .versions import Versions

OF_THE_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", os.path.join(sys.prefix, ""))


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
        return os.path.normpath(path).startswith(self.folder) and is_users(path)


class Projects:
    def __init__(self) -> None:
        self._all: dict[str, Project] = {}
        self.current: Project | None = None
        self._seen: dict[str, object] = dict(sys.modules)
        self._opened: list[str] = []
        self._module_count = len(sys.modules)
        self.versions = Versions()
        sys.path_hooks.insert(0, self._finder)

    def _finder(self, folder: str) -> machinery.FileFinder:
        folder = os.path.abspath(folder)
        if not os.path.isdir(folder) or not is_users(os.path.join(folder, "")):
            raise ImportError
        return machinery.FileFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (SourceLoader, machinery.SOURCE_SUFFIXES),
        )

    def _is_own(self, path: str) -> bool:
        return self.current is not None and self.current.holds(path)

    def _is_watched(self, path: str) -> bool:
        return is_watched(path, tuple(os.path.join(os.path.abspath(it), "") for it in sys.path))

    def note_opened(self, path: str) -> None:
        if is_users(path) and not path.startswith(OF_THE_SYSTEM) and self._is_watched(path):
            self._opened.append(path)

    def enter(self, project: Project) -> None:
        for name in self.current.modules if self.current else ():
            sys.modules.pop(name, None)
        self.versions.enter(project.folder)
        sys.modules.update(project.modules)
        self._seen.update(project.modules)
        # The first entry was this worker's own folder.
        sys.path[0] = project.folder.rstrip("/") or "/"
        self.current, self._module_count = project, len(sys.modules)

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
        if (
            name in sys.modules
            or not name.isidentifier()
            or machinery.PathFinder.find_spec(name, sys.path[1:])
        ):
            name = f"moonwarp_{len(self.current.modules)}_" + "".join(
                filter(str.isidentifier, name)
            )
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

    def has_news(self) -> bool:
        return bool(self._opened) or len(sys.modules) != self._module_count

    def take_news(self) -> list[str]:
        """The files that have been read since the last time."""
        read, self._opened = [*with_headers(self._opened)], []
        for name, module in list(sys.modules.items()):
            if self._seen.get(name) is module:
                continue
            self._seen[name] = module
            if self.current and any(map(self._is_own, places_of(module))):
                self.current.modules[name] = module
            if (path := file_of(module)) and self._is_watched(path):
                read.append(path)
        if self.current:
            self.current.stamps.update((path, stamp(path)) for path in read if self._is_own(path))
        self._module_count = len(sys.modules)
        return read
