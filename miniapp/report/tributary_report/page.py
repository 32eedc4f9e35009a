"""The self-contained page."""

from __future__ import annotations

import base64
import re
from collections import Counter
from pathlib import Path

import jinja2

from . import text
from .charts import Section
from .drawing import render
from .portability import portability
from .reading import Node
from .results import Run, grouped
from .scaling import projection, scaling
from .timelines import timelines
from .transports import transports
from .variants import choices, roofline, streams


def sections_of(runs: list[Run], traces: list[Node], wanted: list[str]) -> list[Section]:
    sections = [
        transports(runs),
        streams(runs),
        choices(runs, "Placements", "placement"),
        choices(runs, "Waits", "sync"),
        roofline(runs),
        scaling(runs),
        projection(runs),
        timelines(runs, traces, wanted),
    ]
    return [section for section in sections if section.charts or section.notes]


def draw_all(sections: list[Section], folder: Path | None, kind: str) -> dict[int, str]:
    """Each chart's data URI, by the chart's `id`. As an image, an SVG can run nothing and shares no names."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    images = {}
    for number, chart in enumerate((chart for section in sections for chart in section.charts), 1):
        rendered = render(chart, {"svg", kind} if folder else {"svg"})
        images[id(chart)] = "data:image/svg+xml;base64," + base64.b64encode(rendered["svg"]).decode()
        if folder:
            name = re.sub("[^a-z0-9]+", "-", chart.title.lower())[:60].strip("-")
            (folder / f"{number:02}-{name}.{kind}").write_bytes(rendered[kind])
    return images


def page(title: str, runs: list[Run], sections: list[Section], images: dict[int, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    cases = [case for run in runs for case in run.cases]
    skipped = grouped((case for case in cases if case.status == "skipped"), lambda case: (case.run.launch, case.reason))
    html: str = environment.get_template("page.html").render(
        title=title,
        runs=runs,
        sections=sections,
        image=lambda chart: images[id(chart)],
        counts=Counter(case.status for case in cases),
        failed=[case for case in cases if case.status == "failed"],
        skipped=skipped,
        portability=portability(runs) if len({run.platform for run in runs}) > 1 else None,
        text=text,
    )
    return html
