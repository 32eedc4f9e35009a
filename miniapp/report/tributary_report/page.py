"""The self-contained page."""

from __future__ import annotations

import base64
from collections import Counter
from pathlib import Path

import jinja2

from . import text
from .charts import Section
from .drawing import render
from .drift import drift
from .implementations import implementations
from .links import links
from .nodes import Node
from .portability import portability
from .ranks import ranks
from .results import Run, grouped
from .scaling import projection, scaling
from .timelines import timelines
from .training import step_projection, training
from .transports import transports
from .variants import choices, roofline, streams
from .verdicts import verdicts

# In an acceptance run these follow the verdict, ahead of the findings.
LEADING = ("Links", "Ranks", "Drift")


def is_acceptance(runs: list[Run]) -> bool:
    return any(run.acceptance.verdict or run.acceptance.suspects for run in runs)


def sections_of(runs: list[Run], traces: list[Node], wanted: list[str]) -> list[Section]:
    machine = [links(runs), ranks(runs), drift(runs)]
    studies = [
        implementations(runs),
        transports(runs),
        training(runs),
        streams(runs),
        choices(runs, "Placements", "placement"),
        choices(runs, "Waits", "sync"),
        roofline(runs),
        scaling(runs),
        projection(runs),
        step_projection(runs),
        timelines(runs, traces, wanted),
    ]
    sections = machine + studies if is_acceptance(runs) else studies + machine
    return [section for section in sections if section.charts or section.notes or section.tables]


def draw_all(sections: list[Section], folder: Path | None, kind: str) -> dict[int, str]:
    """Each chart's data URI, by the chart's `id`. As an image, an SVG can run nothing and shares no names."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    images = {}
    for number, chart in enumerate((chart for section in sections for chart in section.charts), 1):
        rendered = render(chart, {"svg", kind} if folder else {"svg"})
        images[id(chart)] = "data:image/svg+xml;base64," + base64.b64encode(rendered["svg"]).decode()
        if folder:
            (folder / text.file_name(number, chart.title, kind)).write_bytes(rendered[kind])
    return images


def fill(template: str, images: dict[int, str], **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html: str = environment.get_template(template).render(image=lambda chart: images[id(chart)], text=text, **values)
    return html


def page(title: str, runs: list[Run], sections: list[Section], images: dict[int, str]) -> str:
    cases = [case for run in runs for case in run.cases]
    skipped = grouped((case for case in cases if case.status == "skipped"), lambda case: (case.run.label, case.reason))
    leading = LEADING if is_acceptance(runs) else ()
    return fill(
        "page.html",
        images,
        title=title,
        runs=runs,
        verdicts=verdicts(runs),
        leading=[section for section in sections if section.title in leading],
        sections=[section for section in sections if section.title not in leading],
        missed=sum(bool(case.missed) for case in cases),
        counts=Counter(case.status for case in cases),
        failed=[case for case in cases if case.status == "failed"],
        skipped=skipped,
        portability=portability(runs) if len({run.platform for run in runs}) > 1 else None,
    )
