"""The all-reduce against size, per transport, wherever each was run."""

from __future__ import annotations

from . import text
from .charts import Axis, Bars, Chart, Lines, Section, Series
from .confidence import clear_lead
from .results import Case, Run, fastest_along, grouped, timed_cases

Curves = dict[str, dict[float, Case]]


def reductions(runs: list[Run]) -> list[Case]:
    """The all-reduces that communicated, and were timed with nothing beside them."""
    cases = [case for case in timed_cases(runs) if case.workload == "allreduce" and not case.parameters.get("overlap")]
    return [case for case in cases if case.fom and "bytes" in case.results]


def studies(cases: list[Case]) -> list[list[Case]]:
    """Groups that differ only in size and transport."""
    axes = ("comm", "bytes", "count")
    return list(grouped(cases, lambda case: (case.run.launch, case.title(*axes), case.problem(*axes))).values())


def curves_of(cases: list[Case]) -> Curves:
    by_comm = sorted(grouped(cases, lambda case: case.comm).items())
    return {comm: fastest_along(own, lambda case: case.results["bytes"]) for comm, own in by_comm}


def winners(curves: Curves) -> str:
    changes, leader, last_led, last = [], "", "", ""
    sizes = sorted({size for curve in curves.values() for size in curve})
    for size in sizes:
        best, *others = sorted(
            (curve[size] for curve in curves.values() if size in curve), key=lambda case: case.median
        )
        if not others:
            continue
        name, comparisons = text.size(size), len(sizes) * len(others) * (len(others) + 1) // 2
        leads = [lead for other in others if (lead := clear_lead(best, other, comparisons))]
        if len(leads) < len(others):
            last = f"at {name} there is no clear winner"
            continue
        ratio, (low, high) = others[0].median / best.median, leads[0]
        last = f"at {name}, {best.comm} is {ratio:.2f}x as fast as {others[0].comm} ({low:.2f} to {high:.2f})"
        if best.comm != leader:
            changes.append(
                f"{best.comm} takes over between {last_led} and {name}" if leader else f"{best.comm} leads from {name}"
            )
        leader, last_led = best.comm, name
    return "; ".join([*changes, last])


def charts_of(title: str, launch: str, curves: Curves) -> list[Chart]:
    rule = "Bytes over time, times 2(n−1)/n on n ranks, as in nccl-tests."
    sizes = {size for curve in curves.values() for size in curve}
    if len(sizes) == 1:
        values = {comm: case.fom for comm, curve in curves.items() for case in curve.values()}
        heading = f"Bus bandwidth at {text.size(*sizes)}: {title}"
        return [Bars(heading, launch, Axis("Bus bandwidth (GB/s)"), rule, "GB/s", values)]
    x = Axis("Message size on each rank", 2, text.size)
    bandwidth = [Series(comm, [(size, case.fom) for size, case in curve.items()]) for comm, curve in curves.items()]
    latency = [Series(comm, [(size, case.median) for size, case in curve.items()]) for comm, curve in curves.items()]
    return [
        Lines(f"Bus bandwidth: {title}", launch, x, rule, Axis("Bus bandwidth (GB/s)"), bandwidth),
        Lines(
            f"Latency: {title}", launch, x, "The median sample.", Axis("Time per all-reduce", 10, text.seconds), latency
        ),
    ]


def transports(runs: list[Run]) -> Section:
    section = Section("Transports")
    for cases in studies(reductions(runs)):
        title, run, curves = cases[0].title("comm", "bytes", "count"), cases[0].run, curves_of(cases)
        section.charts += charts_of(title, run.launch, curves)
        # Within one file, the program has made this comparison itself.
        if len({case.run for case in cases}) > 1 and (finding := winners(curves)):
            section.findings.append(f"{run.launch}: {title}: {finding}")
    if any(case.workload == "allreduce" and case.run.ranks == 1 for case in timed_cases(runs)):
        section.notes.append("An all-reduce on one rank communicates nothing, and is not drawn.")
    return section
