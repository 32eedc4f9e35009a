"""Turns files into runs. Whatever the other modules rely on is checked here, without a schema library."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from .results import Case, Run, grouped

VERSION = 1
STATUSES = ("passed", "failed", "skipped", "unchecked")
KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", float: "a number"}
# No measurement is further from 1, and within this range no product or ratio of a few overflows.
LARGEST = 1e60


class ReportError(Exception):
    """Bad usage or input. The message is for the user."""


def is_number(value: object) -> bool:
    return (
        isinstance(value, (int, float))
        and not isinstance(value, bool)
        and (value == 0 or 1 / LARGEST < abs(value) < LARGEST)
    )


class Node:
    """A JSON value that knows its place, so that a fault can name it."""

    def __init__(self, value: Any, path: str, place: str = "") -> None:
        self.value, self.path, self.place = value, path, place

    def __getitem__(self, key: str) -> Node:
        return Node(self.take(dict, {}).get(key), self.path, f"{self.place}.{key}".lstrip("."))

    def fault(self, wanted: str) -> ReportError:
        return ReportError(f"{self.path}: {self.place} should be {wanted}; see docs/results-format.md")

    def take(self, kind: type, default: Any = None) -> Any:
        """The value, which may be null or absent only if there is a default."""
        if self.value is None and default is not None:
            return default
        if not (is_number(self.value) if kind is float else isinstance(self.value, kind)):
            raise self.fault(KINDS[kind])
        return self.value

    def amount(self) -> float:
        if self.take(float, 0) < 0:
            raise self.fault("0 or more")
        return float(self.value or 0)

    def each(self, default: list[Any] | None = None) -> list[Node]:
        return [Node(item, self.path, f"{self.place}[{i}]") for i, item in enumerate(self.take(list, default))]

    def positive_numbers(self) -> dict[str, float]:
        return {key: value for key, value in self.take(dict, {}).items() if is_number(value) and value > 0}


def read_json(path: str) -> Node:
    try:
        return Node(json.loads(Path(path).read_bytes()), path)
    except OSError as error:
        raise ReportError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ReportError(f"{path}: not JSON ({error}); give a file that tributary --json wrote") from error


def is_trace(root: Node) -> bool:
    return isinstance(root.value, dict) and "traceEvents" in root.value


def parse_case(node: Node, run: Run) -> Case:
    if node["status"].value not in STATUSES:
        raise node["status"].fault("one of " + ", ".join(STATUSES))
    node["parameters"]["streams"].amount()
    return Case(
        run=run,
        id=node["id"].take(str),
        workload=node["workload"].take(str),
        status=node["status"].value,
        reason=node["reason"].take(str, ""),
        parameters=node["parameters"].take(dict),
        median=node["seconds"]["median"].amount(),
        samples=[sample.amount() for sample in node["seconds"]["samples"].each([])],
        fom=node["fom"]["value"].amount(),
        unit=node["fom"]["unit"].take(str, ""),
        efficiency=node["efficiency"].amount() or None,
        limit=node["limit"].take(str, ""),
        work=node["work"].positive_numbers(),
        results=node["results"].positive_numbers(),
        correctness_only=node["correctness_only"].take(bool, False),
        unused=[key.take(str) for key in node["unused"].each([])],
        timed_with=node["timed_with"].take(str, ""),
    )


def parse_run(root: Node) -> Run:
    if not isinstance(root.value, dict) or root["format"].value != "tributary-results":
        what = "a trace, not" if is_trace(root) else "not"
        raise ReportError(
            f'{root.path}: {what} in the format "tributary-results"; give a file that tributary --json wrote'
        )
    version = root["version"].take(float)
    if version > VERSION:
        raise ReportError(
            f"{root.path}: format version {version} is newer than this tool, which reads version {VERSION}; "
            "use the tributary-report of the release that wrote the file"
        )
    if version != VERSION:
        raise root["version"].fault(str(VERSION))
    provenance = root["provenance"]
    ranks = provenance["ranks"].each()
    if not ranks:
        raise provenance["ranks"].fault("a list of at least one rank")
    provenance["warnings"].take(list, [])
    provenance["mpi"].take(dict, {})
    devices = " + ".join(sorted({rank["device"].take(str) for rank in ranks}))
    cluster = provenance["environment"]["SLURM_CLUSTER_NAME"].take(str, "")
    run = Run(
        path=root.path,
        machine=f"{cluster}{': ' * bool(cluster)}{devices} ({provenance['kokkos']['backend'].take(str)})",
        ranks=len(ranks),
        nodes=len({rank["host"].take(str) for rank in ranks}),
        shared=provenance["shared_device"].take(bool, False),
        complete=root["complete"].take(bool, True),
        provenance=provenance.value,
        limits=root["limits"].positive_numbers(),
        findings=[finding.take(str) for finding in root["findings"].each([])],
    )
    run.cases = [parse_case(node, run) for node in root["cases"].each()]
    if len({case.id for case in run.cases}) < len(run.cases):
        raise root["cases"].fault("a list in which no id is repeated")
    return run


def name_platforms(runs: list[Run]) -> None:
    """Files from one machine form one platform, unless they repeat a measurement: then they are rivals."""

    def measurements(run: Run) -> set[tuple[object, ...]]:
        return {(run.ranks, case.id, case.comm, case.option("scaling")) for case in run.cases}

    for machine, own in grouped((run for run in runs if not run.platform), lambda run: run.machine).items():
        platforms: list[list[Run]] = []
        for run in own:
            new = measurements(run)
            fitting = [members for members in platforms if all(new.isdisjoint(measurements(m)) for m in members)]
            if fitting:
                fitting[0].append(run)
            else:
                platforms.append([run])
        for number, members in enumerate(platforms, 1):
            for run in members:
                run.platform = machine if len(platforms) == 1 else f"{machine} #{number}"


def read_files(arguments: list[str]) -> tuple[list[Run], list[Node]]:
    """The runs and the traces among FILE or PLATFORM=FILE arguments."""
    runs, traces = [], []
    for argument in arguments:
        name, _, path = argument.partition("=")
        if os.path.exists(argument) or not path:
            name, path = "", argument
        root = read_json(path)
        if is_trace(root):
            traces.append(root)
        else:
            runs.append(parse_run(root))
            runs[-1].platform = name
    if not runs:
        raise ReportError(f"{traces[0].path} is a trace; also give a results file, which tributary --json writes")
    name_platforms(runs)
    return runs, traces
