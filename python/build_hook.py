"""Builds the binary and the worker's library for the wheel, against an old glibc."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GLIBC = "2.28"


class CargoHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = f"{platform.machine()}-unknown-linux-gnu"
        folder = Path(self.root, os.environ.get("CARGO_TARGET_DIR", "target"))
        command = ["cargo-zigbuild", "zigbuild", "--locked", "--release"]
        command += ["--target", f"{target}.{GLIBC}", "--target-dir", str(folder)]
        environment = {**os.environ, "CARGO_ZIGBUILD_PYTHON_PATH": sys.executable}
        subprocess.run(command, cwd=self.root, env=environment, check=True)

        built = folder / target / "release"
        build_data["shared_scripts"][str(built / "moonwarp")] = "moonwarp"
        build_data["force_include"][str(built / "libmoonwarp.so")] = "moonwarp/libmoonwarp.so"
        build_data["tag"] = f"py3-none-manylinux_{GLIBC.replace('.', '_')}_{platform.machine()}"
        build_data["pure_python"] = False
