"""Ranks, links, expectations and `accept`, on one node."""

import csv
import json
import os
import re
import shlex

import jsonschema
import pytest
from harness import (
    BRIEF_ACCEPT,
    BUILD,
    LAUNCHER,
    PROGRAM,
    ROOT,
    SABOTEUR,
    execute,
    info,
    on_gpu,
    preloaded,
    run,
    run_deck,
    transports,
    write_deck,
)

SMALL = "logreg --rows 2000 --cols 8 --repeat 3"
ACCEPT = " ".join(BRIEF_ACCEPT)
MOCK_NVML = {
    "TRIBUTARY_TELEMETRY": "nvml",
    "LD_LIBRARY_PATH": f"{BUILD}/tests/mocks:{os.getenv('LD_LIBRARY_PATH', '')}",
}


@pytest.fixture(autouse=True)
def small_read_probe(monkeypatch):
    monkeypatch.setenv("TRIBUTARY_CACHE_BYTES", "4e6")


def require_own_devices(done):
    if done.results["provenance"]["shared_device"]:
        pytest.skip("needs a core or a GPU for each of two ranks")


def test_a_slow_rank_is_pointed_out_and_lowers_the_efficiency():
    done = run("logreg --rows 5e4 --repeat 3", 2, limits=True, program=SABOTEUR, env={"SABOTAGE": "slow logreg"})
    require_own_devices(done)
    slowed = done.cases["logreg"]
    first, second = slowed["rank_seconds"]
    assert second > 1.4 * first and slowed["seconds"]["median"] >= 0.99 * second
    assert any("rank 1 on " in finding and "is well behind" in finding for finding in done.results["findings"])
    limit = done.results["limits"]["read_gb_s"]
    assert on_gpu() or slowed["efficiency"] == pytest.approx(slowed["results"]["gb_s"] / (2 * limit))
    for key, limit in done.results["limits"].items():
        assert limit is None or limit == max(rank["limits"][key] for rank in done.results["provenance"]["ranks"])


def test_accept_names_the_ranks_on_which_one_bit_flips_in_the_burn_and_in_memory():
    done = run(f"{ACCEPT} --tolerance 99", 3, status=1, limits=True, program=SABOTEUR, env={"SABOTAGE": "flip bits"})
    named = {(one["kind"], *one["ranks"], one["metric"]) for one in done.results["suspects"]}
    assert named == {("rank", 2, "burn-bf16 answers"), ("rank", 0, "memtest answers")}
    failed = {name: case["reason"] for name, case in done.cases.items() if case["status"] == "failed"}
    assert failed.keys() == {"accept/burn-bf16", "accept/memtest"}
    assert failed["accept/burn-bf16"].startswith("rank 2 has a wrong answer, in 1 of ")
    assert failed["accept/memtest"].startswith("rank 0 has a wrong answer, in 1 word of memory, with the bits 0x1 ")


def test_accept_names_the_rank_on_which_the_vendors_library_is_wrong(tmp_path):
    if on_gpu():
        pytest.skip("the broken library stands in for a CPU's BLAS")
    words = [str(PROGRAM), *BRIEF_ACCEPT, "--tolerance", "99", "--json", str(tmp_path / "out.json")]
    # A shell picks the rank, because Open MPI 5.0's mpiexec crashes on two commands when it oversubscribes.
    broken = shlex.join(f"{name}={value}" for name, value in preloaded("wrong_blas").items())
    script = f'if [ "${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}" = 2 ]; then export {broken}; fi; exec "$@"'
    done = execute([*LAUNCHER, "-n", "3", "sh", "-c", script, "sh", *words], 1, results=tmp_path / "out.json")
    (suspect,) = done.results["suspects"]
    assert "rank 2 has a wrong answer from the vendor's library (in f32, " in suspect["sentence"]


def test_accept_names_a_slow_rank_and_gives_the_cause_that_the_device_reports(tmp_path):
    """The tolerance is so wide that other work on the machine cannot make a second suspect."""
    faults = {"MOCK_GPU_FAULTS": "hot link", "MOCK_GPU_RANK": "1", "SABOTAGE": "slow burn"}
    done = run(f"{ACCEPT} --tolerance 75 --min-read-gb-s 0 --comm mpi", 2, 1, MOCK_NVML | faults, SABOTEUR, limits=True)
    (suspect,) = done.results["suspects"]
    assert suspect["ranks"] == [1] and suspect["sentence"].endswith(": " + suspect["cause"])
    assert suspect["cause"] == "thermal slowdown at 91 °C; 1 of its links to other GPUs are up, where 2 should be"
    healthy, hot = (rank["telemetry"] for rank in done.results["provenance"]["ranks"])
    assert (healthy["clock_reasons"], hot["clock_reasons"]) == ([], ["thermal slowdown"])
    assert (healthy["celsius"], healthy["watts"], healthy["new_corrected_ecc_errors"]) == (60, 500, 0)
    jsonschema.validate(done.results, json.loads((ROOT / "docs" / "results.schema.json").read_text()))
    (tmp_path / "hot.json").write_text(json.dumps(done.results))
    execute([str(BUILD / "tributary-report"), "html", str(tmp_path / "hot.json"), "-o", str(tmp_path / "page.html")])
    assert f"91 on {suspect['hosts'][0]}, rank 1" in (tmp_path / "page.html").read_text()
    require_own_devices(done)
    assert re.match(
        r"node \S+: rank 1 runs the (bf16|f8) burn at [\d.]+% of the speed of its peers: thermal", suspect["sentence"]
    )


def test_a_case_that_runs_long_enough_has_its_joules(tmp_path):
    """The mock draws 500 W."""
    cases = {"short": {"workload": "memtest", "bytes": 64}, "long": {"workload": "burn", "size": 64, "repeat": 3}}
    cases["few-samples"] = {"workload": "svd", "rows": 2000, "cols": 100, "repeat": 2}
    words = ["run", write_deck(tmp_path / "deck.toml", cases)]
    done = run(words, limits=True, program=SABOTEUR, env=MOCK_NVML | {"SABOTAGE": "slow burn"})
    short, long, few_samples = done.cases.values()
    assert few_samples["results"]["watts"] == pytest.approx(500, rel=0.25)
    assert "joules" not in short["results"] and long["results"]["watts"] == pytest.approx(500, rel=0.25)
    assert long["results"]["joules"] == pytest.approx(long["results"]["watts"] * long["seconds"]["median"])
    assert long["results"]["fom_per_watt"] == pytest.approx(long["fom"]["value"] / long["results"]["watts"])
    assert "per watt" in done.out


def test_a_case_has_its_watts_even_if_it_is_slow_to_prepare(tmp_path):
    """Restoring these tables takes far longer than the step. The mock draws 500 W."""
    cases = {"train": {"workload": "train", "tables": 2, "vocab": 100_000, "batch-size": 64, "steps": 1, "repeat": 2}}
    done = run(["run", write_deck(tmp_path / "deck.toml", cases)], limits=True, env=MOCK_NVML)
    assert done.cases["train"]["results"]["watts"] == pytest.approx(500, rel=0.25)


@pytest.mark.parametrize(
    "sabotage, what",
    [("tributary::logreg::sums", "a wrong answer"), ("later", "differ between passes")],
)
def test_accept_names_a_rank_whose_answers_are_wrong(sabotage, what):
    done = run(f"{ACCEPT} --tolerance 99", 3, status=1, limits=True, program=SABOTEUR, env={"SABOTAGE": sabotage})
    (suspect,) = done.results["suspects"]
    assert (suspect["kind"], suspect["ranks"], suspect["value"]) == ("rank", [2], None)
    assert what in suspect["sentence"]
    assert done.cases["accept/logreg"]["status"] == "failed" and done.cases["accept/svd"]["status"] == "passed"


def test_a_burn_in_and_its_use_as_a_baseline(tmp_path):
    """A CPU reports no speed from which floors could follow."""
    (tmp_path / "exclude").write_text("stale\n")
    done = run(f"{ACCEPT} --duration 2 --exclude-file {tmp_path}/exclude", status=None, limits=True)
    (rank,) = done.results["provenance"]["ranks"]
    assert (done.status, done.results["outcome"]) == ((0, "PASSED") if rank["floors"] else (4, "INCONCLUSIVE"))
    assert on_gpu() or (rank["telemetry"], rank["telemetry_reason"]) == (None, "the device is a CPU")
    assert "0 s of 2 s: pass 1, " in done.out
    jsonschema.validate(done.results, json.loads((ROOT / "docs" / "results.schema.json").read_text()))
    assert (done.results["suspects"], (tmp_path / "exclude").read_text()) == ([], "")
    assert "a single rank has no peers" in done.out and "checked pass" in done.out
    drift = done.results["drift"]
    assert drift[-1]["seconds"] >= 1.9 and {"read_gb_s", "logreg_per_s"} <= drift[0]["figures"].keys()
    summary = done.results["drift_summary"]
    assert summary["passes"] == len(drift)
    assert summary["figures"].keys() == (drift[0]["figures"].keys() if len(drift) >= 6 else set())

    # The machine that was accepted read a thousand times as fast.
    done.results["provenance"]["ranks"][0]["limits"]["read_gb_s"] *= 1000
    (good := tmp_path / "good.json").write_text(json.dumps(done.results))
    again = run(f"{ACCEPT} --baseline {good} --tolerance 95 --min-network-gb-s 40", status=1, limits=True)
    assert [one["metric"] for one in again.results["suspects"]] == ["read_gb_s"]
    assert "of the baseline, in three measurements in a row" in again.results["verdict"][0]
    doubts = "\n".join(again.results["not_judged"])
    assert "--min-network-gb-s could not be checked" in doubts and f'the baseline was "{good}"' in again.out
    assert ("no peer, floor or baseline that passed" in doubts) == (done.results["outcome"] == "INCONCLUSIVE")
    good.write_text(json.dumps(again.results))
    assert "had a fault itself" in run(f"accept --baseline {good}", status=2, limits=True).messages[0]


@pytest.mark.parametrize("ranks", [2, 5])
def test_links_measures_every_pair_on_each_transport(ranks):
    done = run("links --bytes 64K --repeat 2 --nccl-shared-gpu", ranks, limits=True)
    for comm in transports():
        case = done.cases[f"links/comm={comm}"]
        results = case["results"]
        assert case["status"] == "passed" and results["ends"] == list(range(ranks))
        for matrix in (results["gb_s"], results["latency_seconds"]):
            assert matrix == [list(column) for column in zip(*matrix, strict=True)]
            assert all(
                (value is None) if a == b else value > 0 for a, row in enumerate(matrix) for b, value in enumerate(row)
            )
        assert case["fom"]["value"] == min(rate for row in results["gb_s"] for rate in row if rate)
        assert (results["host_link_gb_s"] is not None) == on_gpu()


def test_links_on_one_rank_says_that_it_needs_two():
    assert run("links", status=2).messages == ["tributary: error: every case was skipped: needs at least 2 ranks"]


def test_links_samples_rounds_and_can_fail():
    flags = "links --bytes 4K --repeat 1 --comm mpi"
    assert run(f"{flags} --rounds 2", 4).cases["links"]["results"]["pairs_measured"] == 4
    done = run(flags, 3, status=1, program=SABOTEUR, env={"SABOTAGE": "tributary::links::received"})
    assert "wrong bytes from rank 0 to rank 2" in done.cases["links"]["reason"]


def test_a_deck_fails_where_a_case_misses_its_expectations(tmp_path):
    small = {"rows": 2000, "cols": 8}
    cases = {
        "met": {**small, "min_fom": 1, "max_seconds": 100, "require": True},
        "fom": {**small, "min_fom": 1e30},
        "seconds": {**small, "max_seconds": 1e-12},
        "efficiency": {**small, "min_efficiency": 0.1},
        "skipped": {**small, "min_ranks": 9, "min_fom": 1},
        "required": {**small, "min_ranks": 9, "require": True},
    }
    done = run_deck(tmp_path, "logreg", cases, status=1)
    words = {
        "fom": "--min-fom",
        "seconds": "--max-seconds",
        "efficiency": "efficiency is missing",
        "required": "skipped",
    }
    for name, case in done.cases.items():
        assert [words.get(name, "") in sentence for sentence in case["missed"]] == [True] * (name in words)
    assert "MISSED fom: " in done.out and "VERDICT FAILED" in done.out and "4 missed an expectation" in done.out


def test_a_baseline_sets_the_expectations_of_any_run(tmp_path):
    results, good = run(SMALL).results, tmp_path / "good.json"
    for factor, status in ((1e-3, 0), (1e3, 1)):
        case = {**results["cases"][0], "fom": {"value": results["cases"][0]["fom"]["value"] * factor}}
        good.write_text(json.dumps({**results, "cases": [case]}))
        assert len(run(f"{SMALL} --baseline {good}", status=status).cases["logreg"]["missed"]) == status
    good.write_text(json.dumps({**results, "cases": [{**case, "seconds": {"samples": [1, 1, 1e9]}}]}))
    assert "too noisy to call that a miss" in run(f"{SMALL} --baseline {good}").cases["logreg"]["notes"][0]
    other = run(f"{SMALL.replace('2000', '3000')} --baseline {good}", status=2)
    assert "the baseline has --rows 2000, not 3000" in other.messages[0] and other.results is None
    svd, values = "svd --rows 200 --cols 8 --repeat 1 --no-limits", tmp_path / "values.json"
    values.write_text(json.dumps(run(svd).results))
    assert (
        "only this run has --vectors" in run(f"{svd} --vectors {tmp_path}/v --baseline {values}", status=2).messages[0]
    )
    (cut := tmp_path / "cut.json").write_text(good.read_text()[:200])
    (hardware := tmp_path / "info.json").write_text(json.dumps(info().results))
    for flags, ranks, message in (
        (f"{SMALL} --baseline {good}", 2, "is a run of 1 rank, but this one has 2"),
        (f"{SMALL} --baseline {cut}", 1, "is not a whole file of --json"),
        (f"{SMALL} --baseline {tmp_path}", 1, "cannot be read"),
        (f"{SMALL} --baseline {hardware}", 1, "has none of this run's cases"),
        (f"{SMALL} --baseline {good} --csv {good}", 1, "would be overwritten"),
        ("accept --memtest-bytes 100T --duration 1000", 2, "--memtest-bytes needs "),
        (f"accept --baseline {good}", 1, "is not a complete and successful run of tributary accept"),
    ):
        assert message in run(flags, ranks, status=2, limits=flags.startswith("accept")).messages[0]


def test_a_baseline_of_a_file_that_has_since_grown_is_refused(tmp_path):
    data, good = tmp_path / "data.csv", tmp_path / "good.json"
    data.write_text("1,2\n3,5\n")
    good.write_text(json.dumps(run(f"svd --input {data} --repeat 1").results))
    data.write_text("1,2\n3,5\n4,4\n")
    for words, why in (f"--input {data}", "--rows 2, not 3"), ("--rows 2 --cols 2", "and this run has none"):
        assert why in run(f"svd {words} --repeat 1 --baseline {good}", status=2).messages[0]


def test_the_csv_has_a_row_for_each_case_and_rank(tmp_path):
    done = run(f"{SMALL} --streams 1,2 --rank-csv {tmp_path}/ranks.csv", 3, limits=True)
    rows = list(csv.DictReader((tmp_path / "ranks.csv").open()))
    ranks = done.results["provenance"]["ranks"]
    assert [(row["id"], row["host"], float(row["seconds"]), float(row["limits.read_gb_s"])) for row in rows] == [
        (name, rank["host"], seconds, rank["limits"]["read_gb_s"])
        for name, case in done.cases.items()
        for rank, seconds in zip(ranks, case["rank_seconds"], strict=True)
    ]
