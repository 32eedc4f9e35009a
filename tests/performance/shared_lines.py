#!/usr/bin/env python3
"""Counts the lines of kernel code that each back end runs, and those that they have in common.

A line counts if it is neither blank nor a comment, and the preprocessor keeps it. A version for CPUs or for GPUs that
has a file of its own counts only where it is the default.
"""

import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"
MACROS = {
    "CPU": [],
    "CUDA": ["KOKKOS_ENABLE_CUDA", "__CUDA_ARCH__=900"],
    "HIP": ["KOKKOS_ENABLE_HIP"],
    "SYCL": ["KOKKOS_ENABLE_SYCL"],
}
GPUS = ["CUDA", "HIP", "SYCL"]
USERS = {
    r"_cpu\.|product_thin|lanes|linalg/host/": ["CPU"],
    r"_gpu\.|logistic_(long|wide)|lookup_link|product_tiled|linalg/gpu/": GPUS,
    r"linalg/cuda/": ["CUDA"],
    r"linalg/hip/": ["HIP"],
    r"linalg/sycl/": ["SYCL"],
}


def lines_of(files: list[Path], backend: str) -> set[str]:
    skeleton = []
    for file in files:
        name = str(file.relative_to(SOURCE))
        if backend not in next((users for pattern, users in USERS.items() if re.search(pattern, name)), MACROS):
            continue
        for number, line in enumerate(map(str.strip, file.read_text().splitlines())):
            if re.match(r"#(if|el|endif)", line):
                skeleton.append(line)
            elif line and not line.startswith(("//", "#include", "#pragma once")):
                skeleton.append(f'"{name}:{number}"')
    command = ["c++", "-E", "-P", "-xc++", *(f"-D{macro}" for macro in MACROS[backend]), "-"]
    return set(
        subprocess.run(command, input="\n".join(skeleton), text=True, capture_output=True, check=True).stdout.split()
    )


def main() -> None:
    portable = [*SOURCE.glob("kernels/*pp"), SOURCE / "device" / "intrinsics.hpp"]
    vendors = sorted(SOURCE.glob("linalg/*/*pp"))
    for title, files in ("The portable kernels", portable), ("With the vendor paths", portable + vendors):
        lines = {backend: lines_of(files, backend) for backend in MACROS}
        print(f"{title}: " + ", ".join(f"{backend} {len(own):,}" for backend, own in lines.items()))
        for group, members in ("all back ends", list(MACROS)), ("the three GPUs", GPUS):
            sets = [lines[backend] for backend in members]
            common, every = len(set.intersection(*sets)), len(set.union(*sets))
            print(f"  common to {group}: {common:,} of {every:,} lines, {common / every:.1%}")


if __name__ == "__main__":
    main()
