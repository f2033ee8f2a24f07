"""Runs every example, each of which checks its kernels' answers."""

from gpu.scripts import run_files
from gpu.workspace import Workspace


def run(work: Workspace) -> None:
    work.need_kernels_to_run()
    run_files(work, "scripts/*.lua", "configs/*.toml")
