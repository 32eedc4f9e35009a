"""What replay reads from traces, flight-recorder dumps and logs, and which waits it infers."""

import gzip
import json
from collections import Counter
from itertools import chain, zip_longest

import pytest
from harness import assert_all_passed, has_archives, public_data, run_deck
from job_records import NCCL_STREAM, Trace, ddp_trace, mixed_flight_dump, mixed_log, mixed_trace

QUICK = "--warmup 0 --set replay.compute=wait"


def replay(folder, inputs, ranks=1, status=0, flags=QUICK):
    return run_deck(
        folder, "replay", {name: {"input": path} for name, path in inputs.items()}, ranks, flags, status=status
    )


def operations(case):
    keys = "pattern", "bytes", "datatype", "group_size", "count"
    return [tuple(one[key] for key in keys) for one in case["results"]["operations"]]


def step_microseconds(case, operation):
    """The length of the inferred schedule, if every operation took `operation` microseconds."""
    ends = []
    for task in case["results"]["schedule"]:
        own = 1e6 * task["alone_seconds"] if task["pattern"] == "compute" else operation
        ends.append(max((ends[earlier] for earlier in task["after"]), default=0) + own)
    return max(ends)


def folder_of(path, files):
    path.mkdir()
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def test_a_step_shortens_and_lengthens_with_its_network_whatever_the_recorded_one(tmp_path):
    forms = {form: {"form": form} for form in ("new", "old", "oldest", "rocm")}
    forms |= {"events": {"sync_events": True}, "unmarked": {"marks": False, "steps": 4}}
    inputs = {
        f"{name}-{recorded}": ddp_trace(recorded, **how).write(tmp_path / f"{name}-{recorded}.json")
        for name, how in forms.items()
        for recorded in (50, 4000)
    }
    for name, case in replay(tmp_path, inputs).cases.items():
        assert operations(case) == [("allreduce", 400, "float", 1, 1), ("allreduce", 800, "float", 1, 1)], name
        assert case["results"]["recorded_ranks"] == 2
        assert [one["recorded_seconds"] for one in case["results"]["operations"]] == pytest.approx(
            [1e-6 * int(name.split("-")[1])] * 2
        )
        # The first all-reduce hides behind 1 ms of the backward pass, and the second behind half of the optimizer.
        for operation, step in (0, 2500), (600, 2850), (5000, 11250):
            assert step_microseconds(case, operation) == pytest.approx(step, abs=80), (name, operation)


def prefetching_trace(gather, **how):
    """FSDP's forward pass: each of three layers' weights is gathered beside the layer before it."""
    trace = Trace(**how)

    def start_gather():
        trace.kernel(1, stream=9)
        return trace.call("_allgather_base", 8, gather, 16, after=9)

    gathered = start_gather()
    for layer in range(3):
        trace.wait(gathered), trace.kernel(10)
        gathered = start_gather() if layer < 2 else None
        trace.kernel(495), trace.kernel(495)
    trace.synchronise(), trace.end_step()
    return trace


def host_bound_trace():
    """The host needs 2 ms to launch 20 us of kernels, and its launches block for 3 ms, as on a full queue."""
    trace = Trace()
    trace.kernel(10), trace.operator(2000), trace.runtime("LaunchKernel", 3000), trace.kernel(10)
    trace.wait(trace.call("allreduce", 8, 700)), trace.kernel(10), trace.synchronise()
    trace.operator(1000), trace.end_step()
    return trace


def gloo_trace(all_reduce):
    trace = Trace()
    trace.operator(1000), trace.gloo_all_reduce(100, all_reduce), trace.operator(1000)
    trace.now = trace.gloo_all_reduce(200, all_reduce) + 10
    trace.operator(500), trace.end_step()
    return trace


def test_prefetches_the_host_and_gloo_keep_their_waits(tmp_path):
    traces = {
        f"fsdp-{time}-{exact}": prefetching_trace(time, sync_events=exact) for time in (50, 3000) for exact in (0, 1)
    }
    traces |= {"host": host_bound_trace(), "gloo-fast": gloo_trace(200), "gloo-slow": gloo_trace(4000)}
    expected = {"fsdp": [(0, 3000), (800, 3800), (2000, 7000)], "host": [(0, 3070), (900, 3960)]}
    expected["gloo"] = [(0, 2530), (600, 3130), (5000, 11500)]
    done = replay(tmp_path, {name: trace.write(tmp_path / f"{name}.json") for name, trace in traces.items()})
    for name, case in done.cases.items():
        for operation, step in expected[name.split("-")[0]]:
            assert step_microseconds(case, operation) == pytest.approx(step, abs=90), (name, operation)


def test_the_hosts_time_leaves_out_what_the_profiler_added(tmp_path):
    def recorded(cost):
        """The host runs 200 operators of 10 us, each inside one that only calls it, before it launches anything."""
        trace = Trace()
        for _ in range(200):
            trace.add("cpu_op", "aten::t", trace.now, 10 + cost)
            trace.add("cpu_op", "aten::transpose", trace.now + cost / 2, 10)
            trace.now += 10 + 2 * cost
        trace.wait(trace.call("allreduce", 8, 700)), trace.kernel(10), trace.synchronise(), trace.end_step()
        return trace.write(tmp_path / f"{cost}.json")

    for name, case in replay(tmp_path, {f"cost-{cost}": recorded(cost) for cost in (0.01, 1, 3)}).cases.items():
        assert step_microseconds(case, 500) == pytest.approx(2530, abs=40), name


def test_the_three_records_of_a_job_agree(tmp_path):
    for rank in range(4):
        mixed_trace(rank).write(tmp_path / "traces" / f"worker{3 - rank}.pt.trace.json")
    (tmp_path / "traces" / "README").write_text("Other files are passed over, such as this task list.")
    tagged = (mixed_log(rank, f"[1,{rank}]<stdout>:", " task 0 globalrank 0") for rank in range(4))
    inputs = {
        "traces": tmp_path / "traces",
        "dumps": folder_of(
            tmp_path / "dumps", {f"rank_{rank}": mixed_flight_dump(rank, rank < 2) for rank in range(4)}
        ),
        "logs": folder_of(tmp_path / "logs", {f"nccl.{rank}.log": "\n".join(mixed_log(rank)) for rank in range(4)}),
        "tagged": folder_of(tmp_path / "tagged", {"job.out": "\r\n".join(chain(*zip_longest(*tagged, fillvalue="")))}),
    }
    cases = {name: {"input": path, "save_step": tmp_path / f"{name}.toml"} for name, path in inputs.items()}
    done = run_deck(tmp_path, "replay", cases, 4, QUICK)
    assert_all_passed(done)
    for name, case in done.cases.items():
        assert operations(case) == [
            ("allreduce", 128, "bfloat16", 2, 1),
            ("alltoallv", 240, "float", 4, 1),
            ("allgather", 128, "int64", 2, 1),
            ("allreduce", 4, "float", 4, 1),
            ("send", 128, "float", 2, 1),
        ], name
        assert (case["results"]["recorded_ranks"], case["results"]["changes"]) == (4, [])
        assert any("has no compute" in note for note in case["notes"]) == (name != "traces")
        saved = (tmp_path / f"{name}.toml").read_text()
        assert all(f" = {group}\n" in saved for group in ([0, 1], [2, 3], [0, 2], [1, 3])), name
        assert ("sends = [40, 44, 48, 52], receives = [4, 44, 84, 124]" in saved) or name == "dumps"
    assert done.cases["dumps"]["results"]["recorded_seconds_per_step"] == pytest.approx(5e-3, rel=1e-3)
    again = replay(tmp_path, {"saved": tmp_path / "traces.toml"}, 4).cases["saved"]
    assert operations(again) == operations(done.cases["traces"])
    assert step_microseconds(again, 100) == pytest.approx(step_microseconds(done.cases["traces"], 100))


def ring_trace(rank):
    """A coalesced batch, whose one kernel is launched after its calls."""
    trace = Trace(rank, 3)
    trace.kernel(10), trace.call("send", 8, peer=(rank + 1) % 3), trace.call("recv", 8, peer=(rank + 2) % 3)
    trace.nccl_kernel(70, NCCL_STREAM), trace.synchronise(), trace.end_step()
    return trace


def test_coalesced_messages_and_the_rank_that_the_others_waited_for(tmp_path):
    for rank in range(3):
        ring_trace(rank).write(tmp_path / "ring" / f"{rank}.json")
        ddp_trace(50 if rank == 1 else 850, 800 * (rank == 1), rank=rank, ranks=3).write(
            tmp_path / "late" / f"{rank}.json"
        )
        ddp_trace(rank=rank, ranks=3).write(tmp_path / "even" / f"{rank}.json")
    inputs = {name: tmp_path / name for name in ("ring", "late", "even")}
    inputs["one of the ring"] = ring_trace(1).write(tmp_path / "one.json")
    if has_archives():
        (tmp_path / "one.json.gz").write_bytes(gzip.compress((tmp_path / "one.json").read_bytes()))
        inputs["one of the ring"] = tmp_path / "one.json.gz"
    done = replay(tmp_path, {name.replace(" ", "-"): path for name, path in inputs.items()}, 3)
    assert_all_passed(done)
    for name in "ring", "one-of-the-ring":
        assert operations(done.cases[name]) == [("send", 32, "float", 2, 1), ("recv", 32, "float", 2, 1)]
        assert done.cases[name]["results"]["operations"][1]["recorded_seconds"] == pytest.approx(70e-6)
    late, even = done.cases["late"]["results"], done.cases["even"]["results"]
    assert (late["late_rank"], late["late_rank_seconds"], even["late_rank"]) == (1, pytest.approx(1600e-6), None)
    assert sum("waited for rank 1" in finding for finding in done.results["findings"]) == 1


def custom_trace(kernel, operator=None):
    """Communication that bypasses torch.distributed, between two kernels."""
    trace = Trace()
    trace.kernel(100, name="triton_fused_all_reduce_0")
    start = trace.now
    trace.kernel(400, name=kernel)
    if operator:
        trace.add("cpu_op", operator, start, trace.now - start, trace.arguments([[], [4, 8]], ["Scalar", "float"]))
    trace.kernel(100), trace.synchronise()
    return trace


def test_no_operation_is_lost_for_lack_of_a_mark_or_a_type(tmp_path):
    layers = Trace()
    for name in ["allreduce"] * 6 + ["broadcast"]:
        layers.kernel(10), layers.call(name, 8, 10)
    # The profiler can lose the arguments of the last event on a thread of Gloo's.
    untyped = gloo_trace(200)
    [event for event in untyped.events if event["name"] == "gloo:all_reduce"][-1]["args"] = {}
    inputs = {"layers": layers.write(tmp_path / "layers.json"), "untyped": untyped.write(tmp_path / "untyped.json")}
    layers, untyped = replay(tmp_path, inputs).cases.values()
    assert operations(layers) == [("allreduce", 32, "float", 1, 6), ("broadcast", 32, "float", 1, 1)]
    assert operations(untyped) == [("allreduce", 400, "float", 1, 1), ("allreduce", 800, "float", 1, 1)]
    assert any("float was assumed" in note for note in untyped["notes"])


def test_a_custom_all_reduce_is_communication(tmp_path):
    unsized = custom_trace("deep_ep::internode::dispatch")
    unsized.call("allreduce", 8, 10), unsized.synchronise()
    traces = {
        "symmetric": custom_trace("multimem_all_reduce_kernel", "symm_mem::multimem_all_reduce_"),
        "vllm": custom_trace("ncclDevKernel_AllReduce_Sum_f32_RING_LL", "vllm::all_reduce"),
        "unsized": unsized,
    }
    cases = replay(tmp_path, {name: trace.write(tmp_path / f"{name}.json") for name, trace in traces.items()}).cases
    assert any("has 1 kernel whose" in note for note in cases.pop("unsized")["notes"])
    for case in cases.values():
        assert operations(case) == [("allreduce", 128, "float", 1, 1)]
        assert step_microseconds(case, 1000) == pytest.approx(1200, abs=30)


def test_records_that_cannot_be_replayed_are_refused(tmp_path):
    whole = ddp_trace().write(tmp_path / "whole.json").read_text()
    graph = Trace()
    graph.nccl_kernel(10, NCCL_STREAM)
    alone = Trace()
    alone.kernel(10)
    dump = json.loads(mixed_flight_dump(0))
    log = mixed_log(0)

    def pair(name, **second):
        ddp_trace().write(tmp_path / name / "a.json")
        return ddp_trace(**{"rank": 1, **second}).write(tmp_path / name / "b.json").parent

    def file(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    refused = {
        "record_shapes=True": ddp_trace(form="old", shapes=False).write(tmp_path / "shapeless.json"),
        "without CUDA graphs": graph.write(tmp_path / "graph.json"),
        "has no communication": alone.write(tmp_path / "alone.json"),
        "bypass torch.distributed": custom_trace("cross_device_reduce_1stage").write(tmp_path / "custom.json"),
        "JSON ends too early": file("short.json", whole[: len(whole) // 2]),
        "JSON is not valid at byte 4": file("bad.json", whole[:40] + '"\0' + whole[40:]),
        "b.json is damaged": folder_of(tmp_path / "junk", {"a.json": whole, "b.json": "junk"}),
        "different jobs: in a step, rank 0 has 1 x allreduce of 800 B": pair("models", counts=(100, 300)),
        "different jobs: one has 2 ranks and the other 4": pair("sizes", ranks=4),
        "different jobs: both are of rank 0": pair("twice", rank=0),
        "different jobs: their steps have no collective in common": pair("old", form="old", counts=(7, 9)),
        "TORCH_FR_BUFFER_SIZE": file("empty.json", json.dumps({**dump, "entries": []})),
        "NCCL_DEBUG_SUBSYS=INIT,COLL": file("init.log", "\n".join(log[:2])),
        "cut.log:3: this line of NCCL's is damaged": file("cut.log", "\n".join([*log[:2], log[2][:90], *log[3:]])),
        "folders within it are not searched": folder_of(tmp_path / "none", {"notes.txt": "nothing"}),
        "is not a profiler trace": file("table.csv", "a,b\n1,2\n"),
    }
    done = replay(tmp_path, {f"case{i}": path for i, path in enumerate(refused.values())}, 2, status=2)
    for words, case in zip(refused, done.cases.values(), strict=True):
        assert words in (case["reason"] or ""), words


def test_the_public_traces_have_their_known_operations(tmp_path):
    traces = public_data("../traces/README.md").parent
    if not has_archives():
        pytest.skip("the traces are compressed")
    expected = {
        "ddp": {"allreduce": 5},
        "fsdp": {"allgather": 6, "reducescatter": 3},
        "groups/trace.0.json.gz": {"allreduce": 2, "alltoallv": 1, "send": 1},
        "public/nccl_data.json.gz": {"allreduce": 5, "broadcast": 2},
        "public/sampled_rank-0.json.gz": {"alltoall": 1, "alltoallv": 1, "allreduce": 2, "allgather": 1},
        "public/dlrm-8-ranks": {"alltoall": 4, "alltoallv": 1, "allreduce": 3},
    }
    others = {f"{job}/{name}": job for job in ("ddp", "fsdp") for name in ("flight.0.json", "nccl.0.log")}
    others |= {f"groups/{name}": "groups/trace.0.json.gz" for name in ("flight.0.json", "nccl.0.log")}
    cases = {name: {"input": traces / name} for name in [*expected, *others]}
    cases["preset"], others["preset"] = {"preset": "fsdp", "layers": 3, "hidden": 512, "tokens": 2048}, "fsdp"
    deck = {f"case{i}": {**case, "compute": "none"} for i, case in enumerate(cases.values())}
    done = run_deck(tmp_path, "replay", deck, flags="--warmup 0 --no-check")
    found = dict(zip(cases, map(operations, done.cases.values()), strict=True))
    for name, counts in expected.items():
        assert Counter(chain(*([one[0]] * one[4] for one in found[name]))) == counts, name
    assert sum(size * count for _, size, _, _, count in found["ddp"]) == 37_828_608
    for name, same in others.items():
        assert found[name] == found[same], name
