"""Keeping the two sides of `--against` apart, each with the modules from its own tree."""

from __future__ import annotations

import os
import sys
from types import ModuleType

from .arrays import LIBRARIES, Refusal
from .files import is_users, places_of

# These cannot be imported twice, so a change in one is refused by the host.
SHARED = {*LIBRARIES, "triton"}


class Versions:
    def __init__(self) -> None:
        self.roots: list[str] = []
        self._current: str | None = None
        self._hidden: dict[str, dict[str, ModuleType]] = {}
        self._operators: dict[str, tuple[int, str | None]] = {}
        self._clash: str | None = None

    def root_of(self, path: str) -> str | None:
        holding = (root for root in self.roots if os.path.join(path, "").startswith(f"{root}/"))
        return max(holding, key=len, default=None) if is_users(f"{path}/") else None

    def enter(self, folder: str) -> None:
        root = self.root_of(folder)
        if root is None or root == self._current:
            return
        self._current = root
        places = [(name, module, places_of(module)) for name, module in list(sys.modules.items())]
        for name, module, paths in places:
            other = self.root_of(paths[0]) if paths else None
            if other not in (None, root) and name.partition(".")[0] not in SHARED:
                self._hidden.setdefault(str(other), {})[name] = module
                del sys.modules[name]
        sys.modules.update(self._hidden.pop(root, {}))
        # An editable install, or an entry that a module has added, leads to one side's tree.
        for index, entry in enumerate(map(os.path.abspath, sys.path)):
            if other := self.root_of(entry):
                sys.path[index] = root + entry[len(other) :]

    def files_in_use(self) -> list[str]:
        """Of any side. The host refuses a side that runs the other's."""
        modules = list(sys.modules.values()) if self.roots else []
        return [path for module in modules for path in places_of(module) if self.root_of(path)]

    def check_operators(self) -> None:
        """PyTorch has one table of them, in which a second definition replaces the first."""
        defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
        for name, definition in list(defined.items()):
            known, root = self._operators.get(name, (id(definition), self._current))
            if known != id(definition) and root != self._current:
                self._clash = name
            if known != id(definition) or name not in self._operators:
                self._operators[name] = id(definition), self._current
        if self._clash:
            raise Refusal(
                f"both versions define the operator {self._clash}, and PyTorch keeps only one; "
                "time the function behind it, or use `moonwarp compare` on two runs"
            )
