"""Compares each kernel that moonwarp prepares for NVRTC with nvcc's from the untouched file.

    compare.py MOONWARP FILE [FLAG...]

The flags go to `moonwarp check`. It prints a line for each kernel that both compile, and exits with
1 if any differs.
"""

import json
import struct
import subprocess
import sys
from pathlib import Path


def sections(cubin):
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    size, count, names = struct.unpack_from("<HHH", cubin, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", cubin, table + size * at) for at in range(count)]
    text = cubin[headers[names][1] :]
    return {
        text[name : text.index(0, name)].decode(): cubin[start : start + length]
        for name, start, length in headers
    }


def describe(kernel):
    code = sections(Path(kernel["image"]).read_bytes())[f".text.{kernel['symbol']}"]
    return {
        "parameters": [parameter["size"] for parameter in kernel["parameters"]],
        "shared memory": kernel["resources"]["static_shared_bytes"],
        "registers": kernel["resources"]["registers"],
        "stack": kernel["resources"]["stack_bytes"],
        "code": code,
    }


def compiled(binary, arguments, compiler):
    command = [binary, "check", "--json", f"--compiler={compiler}", *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return {kernel["name"]: describe(kernel) for kernel in json.loads(printed or "[]")}


def main(binary, *arguments):
    ours, theirs = (compiled(binary, arguments, compiler) for compiler in ["nvrtc", "nvcc"])
    is_same = True
    for name in sorted(ours.keys() & theirs.keys()):
        unlike = [part for part, value in ours[name].items() if value != theirs[name][part]]
        print(f"{name}: {'differs in ' + ', '.join(unlike) if unlike else 'same'}")
        is_same &= not unlike
    return 0 if is_same else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
