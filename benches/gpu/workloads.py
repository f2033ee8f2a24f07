"""Launches described as data, so that moonwarp and every peer time the very same ones."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import PROJECT

SELFTEST = str(PROJECT / "src/cli/selftest.cu")
BLOCK = 256
MIB = 1 << 20


@dataclass(frozen=True)
class Buffer:
    floats: int


@dataclass(frozen=True)
class Workload:
    name: str
    file: str
    kernel: str
    arguments: Sequence[int | Buffer]
    grid: tuple[int, int, int] = (1, 1, 1)
    block: tuple[int, int, int] = (1, 1, 1)
    known_us: float | None = None


def spin(nanoseconds: int) -> Workload:
    known = nanoseconds / 1e3
    return Workload(f"spin-{known:g}us", SELFTEST, "selftest_spin", [nanoseconds], known_us=known)


def streaming(kind: str, size: int, arguments: Sequence[int | Buffer]) -> Workload:
    name, grid = f"{kind}-{size / MIB:g}MiB", (size // 16 // BLOCK, 1, 1)
    return Workload(name, SELFTEST, f"selftest_{kind}", arguments, grid, (BLOCK, 1, 1))


def copy(size: int) -> Workload:
    return streaming("copy", size, [Buffer(size // 4), Buffer(size // 4), size // 16])


def read(size: int) -> Workload:
    return streaming("read", size, [Buffer(size // 4), size // 16, Buffer(1)])


def matmul(side: int) -> Workload:
    file, blocks = str(PROJECT / "scripts/kernels/matmul.cu"), side // 64
    matrix = Buffer(side * side)
    shape = (blocks, blocks, 1), (16, 16, 1)
    return Workload(
        f"matmul-{side}", file, "matmul_tiled<4>", [matrix, matrix, matrix, side], *shape
    )


def write_workloads(file: Path, workloads: Sequence[Workload]) -> Path:
    file.write_text(json.dumps([asdict(workload) for workload in workloads]))
    return file
