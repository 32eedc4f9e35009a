#!/usr/bin/env python3
"""Times the way from a LIBSVM file to a fitted model on one core: Tributary, LIBLINEAR and scikit-learn.

All minimise the logistic loss plus half the squared weights. Each peer gets the loosest tolerance that brings it within
--gap of the least objective, and Tributary keeps its default. Scores and predictions are first held to scikit-learn's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compare import ONE_THREAD, Tributary, show

os.environ.update(ONE_THREAD)  # before NumPy loads

import numpy as np
from peers import fitters

COLS = 47_000


def write_texts(path: Path, rows: int, seed: int) -> None:
    """Like tf-idf of news: some 75 words a row under Zipf's law, each class with favourites, and rows of length 1."""
    words, random = np.random.default_rng(0), np.random.default_rng(seed)
    frequency = words.permutation(1 / (np.arange(COLS) + 10.0))
    rarity = np.log(2 * frequency.max() / frequency)
    leaning = words.normal(size=COLS) * (words.random(COLS) < 0.3)
    ladders = {label: np.cumsum(frequency * np.exp(label * leaning / 2)) for label in (-1, 1)}
    with path.open("w") as file:
        for label in random.choice([-1, 1], rows):
            draws = random.random(int(random.lognormal(4.2, 0.7)) + 1) * ladders[label][-1]
            columns, counts = np.unique(np.searchsorted(ladders[label], draws), return_counts=True)
            values = (1 + np.log(counts)) * rarity[columns]
            pairs = zip((columns + 1).tolist(), (values / np.linalg.norm(values)).tolist(), strict=True)
            print(label, *(f"{column}:{value:.8g}" for column, value in pairs), file=file)


def cpu_seconds(words: list[str]) -> float:
    """Of a whole process, user and system."""
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(words)} failed")
    return usage.ru_utime + usage.ru_stime


def by_tributary(program: str, data: Path) -> tuple[float, Any]:
    model = data.with_suffix(".json")
    flags = ["--input", str(data), "--fit", "--l2", "1", "--save-model", str(model), "--no-limits"]
    return cpu_seconds([program, "logreg", *flags]), np.array(json.loads(model.read_text())["coefficients"])


def by_liblinear_program(program: str, data: Path, tolerance: float) -> tuple[float, Any]:
    model = data.with_suffix(".model")
    seconds = cpu_seconds([program, "-s", "0", "-e", str(tolerance), str(data), str(model)])
    head, weights = model.read_text().split("\nw\n")
    return seconds, np.array(weights.split(), float) * (1 if "label 1" in head else -1)


def confirm(tributary: Tributary, folder: Path) -> None:
    train, test, model, out = (folder / name for name in ("train.svm", "test.svm", "model.json", "p.npy"))
    write_texts(train, 2000, 1)
    write_texts(test, 1000, 2)
    tributary.run(f"logreg --input {train} --fit --intercept --l2 1 --tolerance 1e-10 --save-model {model}")
    theirs = fitters.scores_by_scikit_learn(train, test)
    for ranks in 1, 3:
        ours = tributary.run(f"logreg --input {test} --model {model} --predictions {out}", ranks)["cases"][0]["results"]
        ours["predictions"] = np.load(out)
        for key, value in theirs.items():
            if not (error := np.abs(ours[key] - value).max()) <= 1e-7:
                sys.exit(f"{key} on {ranks} ranks differs from scikit-learn's by {error:.2g}")
    print(f"the same {', '.join(theirs)} as scikit-learn, to 1e-7, on 1 and 3 ranks")


def race(data: Path, arguments: Any) -> None:
    objective = fitters.objective_of(data)
    entrants: dict[str, Callable[[], tuple[float, Any]]] = {"Tributary": partial(by_tributary, arguments.program, data)}
    least = objective(entrants["Tributary"]()[1])
    peers = dict(fitters.PEERS)
    if arguments.liblinear:
        peers["LIBLINEAR's own program"] = partial(by_liblinear_program, arguments.liblinear)
    for name, peer in peers.items():
        for digits in range(2, 13):
            if objective(peer(data, 10.0**-digits)[1]) <= least * (1 + arguments.gap):
                entrants[f"{name}, 1e-{digits}"] = partial(peer, data, 10.0**-digits)
                break
        else:
            print(f"  {name} does not reach the objective")
    rounds = [{name: entrant() for name, entrant in entrants.items()} for _ in range(arguments.rounds)]
    times = {name: statistics.median(one[name][0] for one in rounds) for name in entrants}
    for name, seconds in times.items():
        reached = objective(rounds[0][name][1])
        print(f"  {name:36}{show(seconds)}  {seconds / times['Tributary']:6.2f}x  objective {reached:.12g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[20_000, 200_000], help="of each generated file")
    parser.add_argument("--program", default=str(Path(__file__).resolve().parents[2] / "build" / "tributary"))
    parser.add_argument("--launcher", default=os.environ.get("TRIBUTARY_MPIEXEC", "mpirun"))
    parser.add_argument("--liblinear", help="LIBLINEAR's train program, as one more peer")
    parser.add_argument("--gap", type=float, default=1e-6, help="as a share of the objective")
    parser.add_argument("--rounds", type=int, default=3, help="in each of which every entrant runs once")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(fitters.versions())
        confirm(Tributary(arguments.program, arguments.launcher, folder, ["--no-limits"]), folder)
        for rows in arguments.rows:
            write_texts(folder / "texts.svm", rows, 1)
            print(f"\n{rows} x {COLS}, CPU time from the file to the model:", flush=True)
            race(folder / "texts.svm", arguments)


if __name__ == "__main__":
    main()
