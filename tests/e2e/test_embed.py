import numpy as np
import pytest
from harness import (
    RANKS,
    assert_all_passed,
    audit,
    dense_paths,
    has_graphs,
    on_gpu,
    run,
    run_deck,
    text_file,
    transports,
)
from numpy.testing import assert_allclose

PLACEMENTS = ["replicated", "sharded", "root", "host", "mapped", "rebroadcast"]


def tiny(folder, ids):
    lines = {"table": "1 2 / 3 4 / 5 6", "weights": "1 1", "bias": "0", "ids": ids}
    return {key: text_file(folder / f"{key} {text[-2:]}", text) for key, text in lines.items()}


@pytest.mark.parametrize("ranks", RANKS)
def test_every_placement_gives_the_right_output(tmp_path, ranks):
    random = np.random.default_rng(3)
    arrays = {"table": (101, 12), "weights": (8, 12), "bias": 8}
    arrays = {key: random.normal(size=shape).astype(np.float32) for key, shape in arrays.items()}
    arrays["ids"] = random.integers(101, size=95)
    for key, array in arrays.items():
        np.save(tmp_path / f"{key}.npy", array)
    own = {key: f"{key}.npy" for key in arrays} | {"batch_size": 2, "length": 7, "streams": 2}
    cases = {}
    for placement in PLACEMENTS:
        cases[f"tiny {placement}"] = {**tiny(tmp_path, "2 / 0 / 2"), "placement": placement}
        cases |= {f"{comm} {placement}": {**own, "placement": placement, "comm": comm} for comm in transports()}
    assert_all_passed(run_deck(tmp_path, "embed", {n: {**c, "output": f"{n}.npy"} for n, c in cases.items()}, ranks))
    expected = arrays["table"][arrays["ids"]].astype(float) @ arrays["weights"].T + arrays["bias"]
    for name in cases:
        output = np.load(tmp_path / f"{name}.npy")
        if name.startswith("tiny"):
            assert output.tolist() == [[11], [3], [11]]
        else:
            assert_allclose(output, expected, atol=1e-5, err_msg=name)


def test_a_lone_host_thread_beside_a_gpu_is_pointed_out():
    done = run("embed --vocab 1000 --batches 3 --placement host,replicated --repeat 1", env={"OMP_NUM_THREADS": "1"})
    noted = ["one host thread" in " ".join(case["notes"]) for case in done.cases.values()]
    assert noted == [on_gpu(), False]


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_id_outside_the_table_is_refused(tmp_path, ranks):
    cases = {bad: {**tiny(tmp_path, f"2 / 0 / {bad}"), "placement": PLACEMENTS} for bad in ("3", "-1")}
    done = run_deck(tmp_path, "embed", cases, ranks, status=2)
    assert len(done.messages) == len(done.cases) == 12
    for case in done.cases.values():
        assert f"id {case['name']}" in case["reason"] and "position 3" in case["reason"]
        assert case["seconds"]["samples"] == []


@pytest.mark.parametrize("ranks", [1, 3])
def test_generated_problems_agree(tmp_path, ranks):
    small = {"vocab": 500, "batch_size": 5, "length": 7, "batches": 7, "embedding_dim": 20, "hidden_dim": 12}
    pins = ["both", "ids", "rows", "none"]
    cases = {
        "uniform": {**small, "placement": PLACEMENTS, "pin": pins, "streams": [1, 3]},
        "zipf": {**small, "distribution": "zipf", "placement": PLACEMENTS, "linalg": dense_paths(), "precision": "f64"},
        "shapes": {**small, "embedding_dim": [1, 4, 37, 300], "hidden_dim": [1, 4, 68, 200, 260, 1028]},
        "variants": {**small, "variant": "all", "placement": PLACEMENTS[:2], "precision": "all", "streams": 2},
        "long batches": {**small, "batch_size": 3001, "embedding_dim": 128, "placement": "mapped", "streams": 4},
        "one id": {**small, "vocab": 1, "batch_size": 1, "length": 1, "placement": PLACEMENTS},
    }
    done = run_deck(tmp_path, "embed", cases, ranks)
    assert_all_passed(done)
    sums = {name: [c["results"]["checksum"] for c in done.cases.values() if c["name"] == name] for name in cases}
    for name in "uniform", "zipf", "one id":
        assert_allclose(sums[name], sums[name][0], rtol=1e-6)
    assert_allclose(sums["variants"], sums["uniform"][0], rtol=1e-6)
    for case in done.cases.values():
        assert case["results"]["path"].startswith(case["parameters"]["variant"])
    assert sums["uniform"][0] != sums["zipf"][0]
    assert {case["results"]["path"] == "fused" for case in done.cases.values() if case["name"] == "shapes"} == {
        on_gpu()
    }


def test_buffers_are_not_reused_too_soon(tmp_path):
    """The device is far slower than the host here, so the host would run ahead if nothing held it."""
    slow = {
        "vocab": 2000,
        "batch_size": 16,
        "batches": 12,
        "embedding_dim": 512,
        "hidden_dim": 4096 if on_gpu() else 64,
    }
    case = {**slow, "placement": ["host", "sharded"], "streams": [1, 2], "linalg": "plain"}
    assert_all_passed(run_deck(tmp_path, "embed", {"staging": case}))
    # Where streams run in step with the host, only the waits themselves can be seen.
    for name, seen in audit(tmp_path, {"staging": {"workload": "embed", **case}}).items():
        assert any("the host refills" in label for label in seen["fence"]), name


@pytest.mark.parametrize("ranks", [1, 2])
def test_more_batches_than_are_kept_pass(tmp_path, ranks):
    case = {"vocab": 900, "embedding_dim": 2, "hidden_dim": 4096, "batch_size": 16, "batches": 27, "streams": 2}
    cases = {"all": {**case, "placement": PLACEMENTS, "warmup": 0}}
    if has_graphs():
        cases["graph"] = {**case, "placement": ["replicated", "mapped"], "graph": True}
    assert_all_passed(run_deck(tmp_path, "embed", cases, ranks, f"--trace {tmp_path}/trace.json"))


def test_device_memory_follows_the_placement(tmp_path):
    case = {
        "vocab": 500_000,
        "embedding_dim": 64,
        "batch_size": 2,
        "batches": 1,
        "placement": PLACEMENTS,
        "linalg": dense_paths()[1],
        "comm": "mpi-staged",
    }
    done = run_deck(tmp_path, "embed", {"table": case}, ranks=2)
    seen = audit(tmp_path, {"table": {"workload": "embed", **case}}, ranks=2)

    def tables(sizes):
        return sorted({round(int(size) / (500_000 * 64 * 4), 1) for size in sizes})

    # The tables that the ranks really allocate, and the most of them on a device.
    expected = {
        "replicated": ([1], 1),
        "sharded": ([0.5], 0.5),
        "root": ([0, 1], 1),
        "host": ([1], 0),
        "mapped": ([1], 0),
        "rebroadcast": ([1, 2], 2),
    }
    # A GPU maker's library is allowed a workspace, which is all that the host's placement leaves on the device.
    has_workspace = on_gpu() and case["linalg"] == "vendor"
    workspace = done.cases["table/placement=host"]["results"]["device_bytes"] if has_workspace else 0
    for placement, (anywhere, on_device) in expected.items():
        name = f"table/placement={placement}"
        assert tables(seen[name]["bytes"]) == anywhere, name
        assert tables([done.cases[name]["results"]["device_bytes"] - workspace]) == [on_device], name
        assert not on_gpu() or tables(seen[name]["device bytes"])[-1] == on_device, name
