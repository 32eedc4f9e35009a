#!/usr/bin/env python3
"""Times the logistic pass on sparse rows beside a library's two products, after confirming the same answers.

A GPU build meets cuSPARSE, through CuPy. A CPU build meets SciPy. Either peer is given a stored transpose.
"""

import argparse
import importlib
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from compare import Tributary, median_seconds, show

SHAPES = {"rcv1": (677_399, 47_236, 73), "criteo": (10**7, 10**6, 39)}
DISTRIBUTIONS = "uniform", "zipf"


class Library:
    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu, self.name = on_gpu, "cuSPARSE" if on_gpu else "SciPy"
        self.xp = importlib.import_module("cupy" if on_gpu else "numpy")
        self.sparse = importlib.import_module("cupyx.scipy.sparse" if on_gpu else "scipy.sparse")

    def wait(self, _: Any) -> None:
        if self.on_gpu:
            self.xp.cuda.Device().synchronize()

    def release(self) -> None:
        if self.on_gpu:
            self.xp.get_default_memory_pool().free_all_blocks()

    def get(self, array: Any) -> Any:
        return self.xp.asnumpy(array) if self.on_gpu else np.asarray(array)

    def rows(self, rows: int, cols: int, per_row: int, distribution: str) -> Any:
        """Drawn by Tributary's rule, from other random numbers."""
        xp, random = self.xp, self.xp.random.default_rng(1)
        columns, least = xp.empty((rows, per_row), xp.int32), xp.zeros(rows, xp.int32)
        for k in range(per_row):
            share = (k + random.random(rows)) / per_row
            drawn = xp.expm1(share * math.log1p(cols)) if distribution == "zipf" else share * cols
            columns[:, k] = xp.minimum(xp.maximum(drawn.astype(xp.int32), least), cols - per_row + k)
            least = columns[:, k] + 1
        offsets = xp.arange(0, rows * per_row + 1, per_row, dtype=xp.int32)
        return self.sparse.csr_matrix((2 * random.random(rows * per_row) - 1, columns.ravel(), offsets), (rows, cols))

    def labels_and_coefficients(self, x: Any) -> tuple[Any, Any]:
        random = self.xp.random.default_rng(2)
        return (random.random(x.shape[0]) < 0.5).astype(float), random.random(x.shape[1]) - 0.5

    def step(self, x: Any, y: Any, beta: Any) -> Any:
        """Returns the loss and the gradient."""
        xp, transpose = self.xp, x.T.tocsr()

        def terms(z: Any, labels: Any) -> tuple[Any, Any]:
            small = xp.exp(-xp.abs(z))
            return xp.maximum(z, 0) - labels * z + xp.log1p(small), xp.where(z > 0, 1.0, small) / (1 + small) - labels

        kernel = xp.fuse(terms) if self.on_gpu else terms

        def sums() -> tuple[Any, Any]:
            losses, residuals = kernel(x @ beta, y)
            return losses.sum(), transpose @ residuals

        return sums


def confirm(tributary: Tributary, library: Library, folder: Path) -> None:
    rows, cols, per_row, tolerance = 20_000, 300, 9, 1e-12
    x = library.rows(rows, cols, per_row, "zipf")
    y, beta = library.labels_and_coefficients(x)
    columns, values = (library.get(array).reshape(rows, per_row).tolist() for array in (x.indices, x.data))
    with (folder / "rows.svm").open("w") as file:
        for label, own_columns, own_values in zip(library.get(y), columns, values, strict=True):
            print(int(label), *(f"{j + 1}:{v!r}" for j, v in zip(own_columns, own_values, strict=True)), file=file)
    np.save(folder / "beta.npy", library.get(beta))
    command = f"logreg --storage sparse --input {folder / 'rows.svm'} --coefficients {folder / 'beta.npy'}"
    results = tributary.run(command)["cases"][0]["results"]
    for key, theirs in zip(["loss", "gradient"], map(library.get, library.step(x, y, beta)()), strict=True):
        error = abs(theirs - results[key]).max() / abs(theirs).max()
        if not error <= tolerance:
            sys.exit(f"{library.name}'s {key} differs from Tributary's by {error:.2g}")
    print(f"logreg: the same answers, to {tolerance:g}, from {library.name}")


def race(tributary: Tributary, library: Library, name: str, distribution: str) -> None:
    rows, cols, per_row = SHAPES[name]
    command = f"logreg --storage sparse --rows {rows} --cols {cols} --nonzeros {per_row} --distribution {distribution}"
    print(f"\n{name} {distribution}: tributary {command}")
    case = tributary.run(command)["cases"][0]
    ours = case["seconds"]["median"]
    print(f"  {'Tributary':28}{show(ours)}  {case['status']}")
    x = library.rows(rows, cols, per_row, distribution)
    seconds = median_seconds(library.step(x, *library.labels_and_coefficients(x)), library.wait)
    del x
    library.release()
    print(f"  {library.name:28}{show(seconds)}  {seconds / ours:6.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the trials whose names start with these, as in 'rcv1 zipf'")
    parser.add_argument("--program", default=str(Path(__file__).resolve().parents[2] / "build" / "tributary"))
    parser.add_argument("--no-check", action="store_true", help="skip Tributary's own checks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--no-limits"] + ["--no-check"] * arguments.no_check
        tributary = Tributary(arguments.program, "", Path(folder), flags)
        provenance = tributary.run("logreg --rows 100")["provenance"]
        library = Library(on_gpu=provenance["kokkos"]["backend"] not in ("Serial", "OpenMP"))
        print(f"{provenance['ranks'][0]['device']}; {library.xp.__name__} {library.xp.__version__}")
        confirm(tributary, library, Path(folder))
        for name in SHAPES:
            for distribution in DISTRIBUTIONS:
                if f"{name} {distribution}".startswith(tuple(arguments.names or [""])):
                    race(tributary, library, name, distribution)


if __name__ == "__main__":
    main()
