import csv
import json
import os
import pty
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from harness import RANKS, ROOT, command, execute, info, on_gpu, run, run_deck

EXPECTED = [sys.executable, str(ROOT / "tests" / "expected.py"), "check"]


@pytest.mark.parametrize("ranks", RANKS)
def test_the_quick_deck_gives_its_expected_results(tmp_path, ranks):
    deck, results, table = ROOT / "inputs" / "quick.toml", tmp_path / "quick.json", tmp_path / "quick.csv"
    done = execute(
        command(["run", deck, "--json", results, "--csv", table, "--repeat", 2], ranks, limits=True), results=results
    )
    execute([*EXPECTED, str(deck), str(results)])
    lines = done.out.splitlines()
    closing = [["FOM", name] for name in done.cases]
    closing += [["UNRESOLVED", f"{name}:"] for name in done.cases if name.startswith("spectrum-ill-conditioned")]
    assert [line.split()[:2] for line in lines[-1 - len(closing) : -1]] == closing
    assert lines[-1].startswith("VERDICT PASSED") and done.messages == [] and "\r" not in done.out
    assert re.search(r"gradient: with 4 streams it is [\d.]+x as fast as with 1", done.out)
    assert re.search(r"--placement (.* is|is clearly) fastest;( .*? takes .*?\);?){5}\n", done.out)
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["id"], row["status"]) for row in rows] == [(name, case["status"]) for name, case in done.cases.items()]
    assert float(rows[0]["seconds_median"]) == done.results["cases"][0]["seconds"]["median"]
    shared = done.results["provenance"]["shared_device"]
    assert ("(shared)" in done.out) == shared
    assert (done.results["cases"][0]["efficiency"] is None) == shared

    results.write_text(re.sub(r'"loss": [\d.]+', '"loss": 1', results.read_text(), count=1))
    assert "loss" in execute([*EXPECTED, str(deck), str(results)], status=1).err


@pytest.mark.parametrize("deck", sorted(path.name for path in (ROOT / "inputs").glob("*.toml")))
def test_every_deck_is_valid_and_has_expected_results(tmp_path, deck):
    path = ROOT / "inputs" / deck
    skipping = tmp_path / deck  # whose cases do not run, but have their options
    skipping.write_text(re.sub("min-ranks.*", "", path.read_text()).replace("[[case]]", "[[case]]\nmin-ranks = 2"))
    cases = run(["run", skipping], status=2).cases
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    problem_of = runpy.run_path(EXPECTED[1])["problem_of"]
    assert [name for name, case in cases.items() if problem_of(case, 2) not in expected] == []
    sized = execute(command(["run", path, "--dry-run"]), status=None)
    outcomes = dict(line.split(": ", 1) for line in sized.out.splitlines() if line.split(": ")[0] in cases)
    assert list(outcomes) == list(cases)
    assert [
        text
        for text in outcomes.values()
        if not re.search("memory a rank|has .* free|no NCCL|no Kokkos Kernels|at least \\d+ ranks", text)
    ] == []
    assert sized.status == (3 if "free;" in sized.out else 0)


def test_provenance_records_settings_but_not_secrets():
    env = {"NCCL_ALGO": "Ring", "MPICH_X": "1", "AWS_SECRET_ACCESS_KEY": "x", "NCCL_AUTH_TOKEN": "x"}
    done = run("info", ranks=2, env=env)
    provenance = done.results["provenance"]
    assert {key: provenance["environment"].get(key) for key in env} == dict(
        zip(env, ["Ring", "1", None, None], strict=True)
    )
    assert [rank["rank"] for rank in provenance["ranks"]] == [0, 1] and "rank 1: " in done.out
    assert done.results["limits"]["read_gb_s"] > 0


def test_provenance_leaves_out_the_variables_that_mpi_sets_for_itself(monkeypatch):
    """An Open MPI that may use Omni-Path sets this one on two ranks of a node, but not on one rank."""
    monkeypatch.delenv("OMPI_MCA_pml", raising=False)
    monkeypatch.delenv("PSM2_DEVICES", raising=False)
    assert "PSM2_DEVICES" not in run("logreg --rows 100", ranks=2).results["provenance"]["environment"]


def test_info_warns_of_sharing_and_says_why_mpi_stages():
    core = str(min(os.sched_getaffinity(0)))
    line = command("info", ranks=2)
    line[-2:-2] = ["taskset", "-c", core]
    assert re.search("Warning +ranks share cores.*--bind-to core", execute(line).out)
    if on_gpu():
        assert re.search(r"mpi: (not )?GPU-aware.*\(.+\)", info().out)
        assert "GPU-aware, on device pointers (--gpu-aware-mpi yes)" in run("info --gpu-aware-mpi yes").out


def test_without_limits_there_is_no_efficiency():
    done = run("logreg --rows 1e6 --repeat 1 --no-check")
    assert (done.results["limits"], done.cases["logreg"]["efficiency"]) == ({}, None) and "Limits" not in done.out


def test_unchecked_skipped_and_quiet(tmp_path):
    cases = {"here": {"rows": 100}, "elsewhere": {"min_ranks": 2}}
    done = run_deck(tmp_path, "logreg", cases, flags="--no-check --quiet")
    assert [(case["status"], case["reason"]) for case in done.cases.values()] == [
        ("unchecked", None),
        ("skipped", "needs at least 2 ranks"),
    ]
    assert [line.split()[0] for line in done.out.splitlines()] == ["FOM", "FOM", "VERDICT"]
    assert "UNCHECKED" in done.out


def test_streams_without_threads_say_that_they_did_not_overlap():
    done = run("logreg --rows 1000 --streams 2 --repeat 1", env={"OMP_NUM_THREADS": "1"})
    assert ("no overlap" in done.out) == (not on_gpu())


def test_a_terminal_gets_one_line_of_progress():
    ours, theirs = pty.openpty()
    subprocess.run(
        command("logreg --rows 100 --repeat 1"), stdout=theirs, check=True, env={**os.environ, "TERM": "xterm"}
    )
    shown = os.read(ours, 65536).decode()
    assert "[1/1] logreg: the timing\r\x1b[K" in shown


def test_an_openblas_that_does_not_know_the_cpu_is_named():
    def said(core):
        return run("logreg --rows 100 --repeat 1", env={"OPENBLAS_CORETYPE": core, "OPENBLAS_VERBOSE": "2"})

    stale = said("Prescott")
    if on_gpu() or "Core: Prescott" not in stale.err or " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs a CPU with AVX2, and an OpenBLAS that chooses its kernels as it starts")
    assert re.search("Warning +OpenBLAS runs its SSE3 kernels.*OPENBLAS_CORETYPE", stale.out)
    assert "SSE3" not in said("Haswell").out
