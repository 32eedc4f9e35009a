"""A finding claims only what ran, and what the samples support."""

import pytest
from harness import SABOTEUR, backend, on_gpu, run, run_deck, transports

EMBED = {"workload": "embed", "vocab": 500, "batch_size": 4, "batches": 3, "embedding_dim": 16, "hidden_dim": 8}


def test_a_no_op_swept_100_times_seldom_wins():
    seeds = ",".join(map(str, range(100)))
    done = run(f"logreg --rows 2000 --seed {seeds} --placebo a,b --repeat 20", program=SABOTEUR)
    findings = [line for line in done.results["findings"] if "--placebo" in line]
    assert len(findings) == 100
    assert sum("is fastest" in line for line in findings) <= 5


def test_cases_that_are_compared_take_turns_and_keep_their_order():
    done = run("allreduce -b 1K -e 4K -f 4 --comm mpi,mpi-staged --repeat 3", ranks=2)
    ids = [f"allreduce/comm={comm}/bytes={size}" for comm in ("mpi", "mpi-staged") for size in (1024, 4096)]
    assert [(name, case["timed_with"]) for name, case in done.cases.items()] == list(zip(ids, ids[:2] * 2, strict=True))


def test_an_option_that_did_nothing_is_named_and_not_ranked(tmp_path):
    cases = {
        "linalg": {"rows": 100, "linalg": ["portable", "plain"]},
        "comm": {**EMBED, "seed": 2, "comm": ["mpi", "mpi-staged"]},
        "block-rows": {"rows": 200, "block_rows": [1000, 2000]},
        **({} if on_gpu() else {"pin": {**EMBED, "pin": "all", "placement": "host"}}),
        **({"sync": {"rows": 300, "sync": ["end", "block"]}} if backend() == "Serial" else {}),
    }
    done = run_deck(tmp_path, "logreg", cases, ranks=2, flags="--repeat 2")
    assert done.results["findings"] == []
    for key in cases.keys() - {"block-rows"}:
        assert f"--{key} did nothing: " in done.out
        assert all(key in case["unused"] for case in done.cases.values() if case["name"] == key)


def test_a_library_is_not_credited_with_the_fused_kernel(tmp_path):
    if not on_gpu():
        pytest.skip("auto fuses only on a GPU")
    done = run_deck(tmp_path, "", {"a": {**EMBED, "linalg": ["auto", "portable"], "repeat": 2}})
    (finding,) = done.results["findings"]
    assert "auto with --variant fused" in finding and "vendor" not in finding


def test_a_link_through_the_host_is_recorded_as_mpi(tmp_path):
    case = {"batch_size": 5, "components": 5, "link": "host", "comm": transports()}
    for own in run_deck(tmp_path, "pipeline", {"a": case}, ranks=2).cases.values():
        assert (own["parameters"]["comm"], own["correctness_only"]) == ("mpi", False)
