"""What a rank does beside its own work does not grow with the ranks. Counts and bytes show it, on any machine."""

import json

import pytest
from harness import audit, on_gpu

WEAK = {"scaling": "weak", "comm": "mpi-staged", "warmup": 0}
TABLE = {"workload": "embed", "vocab": 6400, "batch_size": 50, "embedding_dim": 64, "hidden_dim": 2, **WEAK}
CASES = {
    # Each pair sends 1 MB.
    "send": {"workload": "pipeline", "batches": 1, "batch_size": 25, "dim": 1, "components": 10_000, "load": 0, **WEAK},
    "sharded": {**TABLE, "placement": "sharded", "batches": 2, "comm": "mpi"},
    "root": {**TABLE, "placement": "root", "batches": 2},
    "reduce": {"workload": "allreduce", "count": 1000, "datatype": "bfloat16", "op": "avg", "iters": 1, **WEAK},
    "trace": {"workload": "logreg", "rows": 4200, "cols": 1, "block_rows": 1, **WEAK},
}


def test_rounds_buffers_and_traces_are_the_same_on_4_16_and_64_ranks(tmp_path):
    if on_gpu():
        pytest.skip("64 ranks would share one GPU")
    figures = {}
    for ranks in 4, 16, 64:
        (folder := tmp_path / str(ranks)).mkdir()
        seen = audit(folder, CASES, ranks, flags=f"--trace {folder}/trace.json")
        events = json.loads((folder / "trace.json").read_text())["traceEvents"]
        spans = [event["pid"] for event in events if event.get("cat") == "stream" and event["args"]["case"] == "trace"]
        assert set(spans) == set(range(ranks)) and len(spans) <= 65536
        figures[ranks] = {
            "fences of a send": max(map(int, seen["send"]["fences"])),
            "bytes of a sharded table": max(map(int, seen["sharded"]["bytes"])) - 6400 // ranks * 64 * 4,
            "bytes beside the root": min(map(int, seen["root"]["bytes"])),
            "bytes of an all-reduce": max(map(int, seen["reduce"]["bytes"])),
        }
    print(figures)
    for ranks in 16, 64:
        assert figures[ranks] == pytest.approx(figures[4], rel=0.05)
