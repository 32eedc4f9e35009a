#!/usr/bin/env python3
"""Runs a PyTorch job on two ranks, records it, replays it, and compares the step times.

shared-gpu: DDP and FSDP on NCCL, with both ranks on one GPU.
slow-link:  DDP on Gloo, in two network namespaces. It is recorded at full speed. The job and the replay then both run
            on a link so slow that the job's step takes at least three times as long. This needs root.
            The limit applies to --comm auto, which takes mpi-ring; the errors of --comm mpi are shown as well.
own-cost:   a step of 1 MiB all-reduces under --compute none, against `collective` on the same operations.

The exit status is 1 if an error is over its limit.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compare import Tributary, show

JOB = Path(__file__).with_name("replay_job.py")
GPU_MODELS = [f"{kind}-{size}" for kind in ("ddp", "fsdp") for size in ("3x512x2048", "3x768x8192", "3x1024x16384")]
CPU_MODELS = ["ddp-4x192x128", "ddp-3x256x128", "ddp-3x384x128"]
LEAST_SLOWDOWN = 3
Seconds = dict[str, float]


def run_job(options: Any, label: str, prefixes: list[list[str]], flags: list[str]) -> Seconds:
    """Runs one rank behind each of the command `prefixes`, and returns each model's median step."""
    common = [
        options.python,
        str(JOB),
        "--folder",
        str(options.folder),
        "--label",
        label,
        "--steps",
        str(options.steps),
    ]
    (options.folder / f"{label}.store").unlink(missing_ok=True)
    ranks = [subprocess.Popen([*prefix, *common, "--rank", str(rank), *flags]) for rank, prefix in enumerate(prefixes)]
    try:
        if any(rank.wait(timeout=600) != 0 for rank in ranks):
            sys.exit("the PyTorch job failed")
    finally:
        for rank in ranks:
            rank.kill()
    seconds: Seconds = json.loads((options.folder / f"{label}.json").read_text())
    return seconds


def replay_words(options: Any, models: list[str], comm: str) -> list[str]:
    deck = options.folder / "deck.toml"
    compute = json.dumps(options.compute.split(","))
    cases = (
        f'[[case]]\nworkload = "replay"\nname = "{name}"\ninput = "{name}"\ncompute = {compute}\n' for name in models
    )
    deck.write_text("".join(cases))
    return ["run", str(deck), "--comm", comm, "--no-limits", *shlex.split(options.flags)]


def compare_steps(real: Seconds, results: Any, limit: float) -> bool:
    heading = "--comm " + results["cases"][0]["parameters"]["comm"]
    print(f"{heading:34}{'real':>13}{'profiled':>13}{'replayed':>13}   error (limit {limit:.0%})")
    errors = []
    for case in results["cases"]:
        found = case["results"]
        errors.append(found["seconds_per_step"] / real[case["name"]] - 1)
        times = real[case["name"]], found["recorded_seconds_per_step"], found["seconds_per_step"]
        print(f"{case['id']:34}{''.join(map(show, times))} {errors[-1]:+7.1%}{'  MISSED' * (abs(errors[-1]) > limit)}")
    return all(abs(error) <= limit for error in errors)


def shared_gpu(options: Any, tributary: Tributary) -> bool:
    # NCCL takes two ranks on one GPU only if they seem to be on two hosts. --nccl-shared-gpu sets the same.
    prefixes = [["env", f"NCCL_HOSTID=rank-{rank}", "NCCL_SOCKET_IFNAME=lo", "NCCL_NET=Socket"] for rank in (0, 1)]
    real = run_job(options, "real", prefixes, ["--device", "cuda", "--record", *GPU_MODELS])
    # The job's ranks may use every core. Open MPI would give each of two ranks one, to share with NCCL's proxy thread.
    os.environ.update(OMPI_MCA_hwloc_base_binding_policy="none")
    words = [*replay_words(options, GPU_MODELS, "nccl"), "--nccl-shared-gpu"]
    return compare_steps(real, tributary.launch(" ".join(words), 2), 0.15)


def gradient_bits(model: str) -> int:
    layers, hidden, _ = map(int, model.split("-")[1].split("x"))
    return 32 * layers * (12 * hidden + 13) * hidden


def slow_link(options: Any, tributary: Tributary) -> bool:
    os.environ.update(TRIBUTARY_BUILD_DIR=str(Path(tributary.program).parent), TRIBUTARY_MPIEXEC=options.launcher)
    sys.path.append(str(Path(__file__).parents[1] / "e2e"))
    from cluster import make_cluster

    with make_cluster(options.folder, 2) as cluster:
        prefixes = [
            ["ip", "netns", "exec", cluster.prefix + host, "env", "GLOO_SOCKET_IFNAME=eth0"] for host in cluster.hosts
        ]
        fast = run_job(options, "fast", prefixes, ["--device", "cpu", "--record", *CPU_MODELS])
        rate = f"{min(gradient_bits(name) / (LEAST_SLOWDOWN * fast[name]) for name in CPU_MODELS):.0f}bit"
        with cluster.throttled("n0", rate=rate), cluster.throttled("n1", rate=rate):
            slow = run_job(options, "slow", prefixes, ["--device", "cpu", *CPU_MODELS])
            auto, mpi = (cluster.run(replay_words(options, CPU_MODELS, comm)).results for comm in ("auto", "mpi"))
    slowdowns = [slow[name] / fast[name] for name in CPU_MODELS]
    print(f"At {rate}/s the real steps take {', '.join(f'{one:.1f}' for one in slowdowns)} times as long.")
    is_within_limit = compare_steps(slow, auto, 0.2)
    compare_steps(slow, mpi, 0.2)
    return is_within_limit and min(slowdowns) >= LEAST_SLOWDOWN


def own_cost(options: Any, tributary: Tributary) -> bool:
    operations, rounds, limit = 20, 9, 0.05
    (options.folder / "step.toml").write_text('[[task]]\npattern = "allreduce"\nbytes = "1M"\n' * operations)
    cases = {
        "replay": 'input = "step.toml"\ncompute = "none"',
        "collective": f"count = {2**18}\niters = {operations}\naverage = 3",
    }
    # The two take turns, so that a change in the machine's speed affects both.
    deck = options.folder / "deck.toml"
    deck.write_text(
        "".join(
            f'[[case]]\nworkload = "{workload}"\nname = "{workload}{turn}"\nseed = {turn}\nrepeat = 20\n{keys}\n'
            for turn in range(rounds)
            for workload, keys in cases.items()
        )
    )
    results = tributary.launch(f"run {deck} --comm {options.comm} --no-limits {options.flags}", options.ranks)
    seconds = {case["name"]: case["seconds"]["median"] for case in results["cases"]}
    if len(seconds) < len(results["cases"]):
        sys.exit("own-cost compares on one transport; give --comm one name")
    costs = [seconds[f"replay{turn}"] / operations / seconds[f"collective{turn}"] - 1 for turn in range(rounds)]
    bare = statistics.median(seconds[f"collective{turn}"] for turn in range(rounds))
    print(f"An all-reduce of 1 MiB takes {show(bare).strip()}. The replay adds {statistics.median(costs):+.1%}", end="")
    print(f" (the median of {rounds} rounds, from {min(costs):+.1%} to {max(costs):+.1%}; limit {limit:.0%}).")
    return bool(statistics.median(costs) <= limit)


def main() -> None:
    experiments = {"shared-gpu": shared_gpu, "slow-link": slow_link, "own-cost": own_cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--program", type=Path, default=Path("build/tributary"))
    parser.add_argument("--launcher", default="mpiexec")
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has PyTorch")
    parser.add_argument("--steps", type=int, default=7, help="the real job's timed steps, and its recorded ones")
    parser.add_argument("--compute", default="gemm", help="the replay's --compute; it may be a list")
    parser.add_argument("--flags", default="", help="more flags for the replay")
    parser.add_argument("--ranks", type=int, default=2, help="for own-cost")
    parser.add_argument("--comm", default="auto", help="for own-cost: one transport")
    parser.add_argument("--keep", type=Path, help="a folder for the traces and results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        options.folder = (options.keep or Path(temporary)).resolve()
        options.folder.mkdir(exist_ok=True)
        tributary = Tributary(str(options.program.resolve()), options.launcher, options.folder, [])
        sys.exit(0 if experiments[options.experiment](options, tributary) else 1)


if __name__ == "__main__":
    main()
