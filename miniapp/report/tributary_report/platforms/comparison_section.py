"""A comparison of platforms as sentences, tables and figures."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import text
from ..charts import ERROR_BARS, Axis, Bars, Chart, Section, Table
from ..confidence import clear_lead
from ..results import Case
from .comparison import Cell, Comparison, Row, SpeedUp
from .problems import IMPLEMENTATIONS, implementation_of, which_case

TITLE = "Platforms compared"
MAX_PROBLEMS_DRAWN = 12
INTERVALS = (
    "The 99% intervals allow for the noise of the samples, and for the change in speed when a case is run again with "
    "its buffers at other addresses."
)


def interval_text(speed_up: SpeedUp) -> str:
    return " to ".join(map(text.three_digits, speed_up.interval)) if speed_up.interval else "unknown: one sample"


def speed_up_cells(speed_up: SpeedUp | None, state: str) -> list[str]:
    return [text.three_digits(speed_up.value), interval_text(speed_up)] if speed_up else [state, ""]


def coverage(comparison: Comparison) -> str:
    """Ends a sentence with the problems that the score covers, and names those that it lacks."""
    scored, left_out = len(comparison.scored), [problem.name for problem in comparison.left_out]
    if not left_out:
        return f"over {text.count(scored, 'problem')}."
    return f"over {scored} of the {text.count(scored + len(left_out), 'problem')}, without {text.some(left_out, 8)}."


def score_sentence(comparison: Comparison, launch: str) -> str:
    name, reference = (f"{comparison.numbers[each]} {each}" for each in (launch, comparison.reference))
    score, kind = comparison.scores.get(launch), IMPLEMENTATIONS.get(comparison.implementation)
    subject = f"With the implementation '{kind}' alone, {name}" if kind else name
    if not score:
        return f"{subject} has no score, because {comparison.no_score[launch]}."
    is_tie = score.interval and score.interval[0] <= 1 <= score.interval[1]
    return (
        f"{subject} is {text.three_digits(score.value)} times as fast as {reference} (99% interval "
        f"{interval_text(score)}{', so neither is clearly faster' if is_tie else ''}), as a weighted geometric mean "
        f"{coverage(comparison)}"
    )


def speed_up_caption(comparison: Comparison, launches: list[str]) -> str:
    """It says as much of the score as the headline does, because a table or a figure may be shown alone."""
    sentences = [f"Each platform's {which_case(comparison.implementation)}."]
    if any(launch in comparison.scores for launch in launches):
        sentences.append(f"The score is the weighted geometric mean of the speed-ups, {coverage(comparison)}")
    for launch in (launch for launch in launches if launch in comparison.no_score):
        sentences.append(f"{comparison.numbers[launch]} has no score, because {comparison.no_score[launch]}.")
    return " ".join([*sentences, INTERVALS])


def weight_text(comparison: Comparison, row: Row) -> str:
    return f"{row.weight * (row in comparison.scored):.4g}"


def figure_cells(row: Row, figure: Callable[[Cell], float], suffix: str = "") -> list[str]:
    """The problem, a unit with one prefix for the whole row, and each platform's figure in that unit."""
    scale, unit = text.prefixed(min(filter(None, map(figure, row.cells.values()))), row.unit)
    cells = [
        text.three_digits(figure(cell) / scale) if figure(cell) else "not measured" if cell.best else cell.state
        for cell in row.cells.values()
    ]
    return [row.problem.name, unit + suffix, *cells]


def merit_table(comparison: Comparison) -> Table:
    rows = [figure_cells(row, lambda cell: cell.rate[0]) for row in comparison.rows]
    caption = f"Each platform's {which_case(comparison.implementation)}, at its median time. Higher is better."
    return Table("Figures of merit", [["problem", "unit", *comparison.numbers.values()], *rows], caption=caption)


def speed_up_table(comparison: Comparison) -> Table:
    def why_none(row: Row, launch: str) -> str:
        if row.cells[launch].state == "withheld":
            return "withheld"
        at = comparison.lacking(row, launch)
        return f"{row.cells[at].state} on {comparison.numbers[at]}"

    others = comparison.others
    rows = [["problem", "weight", *(name for at in others for name in (comparison.numbers[at], "99% interval"))]]
    for row in comparison.rows:
        cells = (cell for at in others for cell in speed_up_cells(row.cells[at].speed_up, why_none(row, at)))
        rows.append([row.problem.name, weight_text(comparison, row), *cells])
    rows.append(["score", "", *(cell for at in others for cell in speed_up_cells(comparison.scores.get(at), "none"))])
    caption = speed_up_caption(comparison, others)
    if any(cell.state == "missing" for row in comparison.rows for cell in row.cells.values()):
        caption += " A problem is missing on a platform that did not run it, or ran it at other sizes."
    return Table(f"Speed-up over {comparison.numbers[comparison.reference]}", rows, caption=caption)


def rows_with_power(comparison: Comparison) -> list[Row]:
    return [row for row in comparison.rows if any(cell.per_watt for cell in row.cells.values())]


def per_watt_table(comparison: Comparison) -> Table:
    numbers, reference = comparison.numbers, comparison.reference

    def ratio(cell: Cell, base: Cell) -> str:
        if cell.speed_up and cell.per_watt and base.per_watt:
            return text.three_digits(cell.per_watt / base.per_watt)
        return "withheld" if cell.state == "withheld" else "n/a"

    heading = [
        "problem",
        "unit",
        *numbers.values(),
        *(f"{numbers[at]}/{numbers[reference]}" for at in comparison.others),
    ]
    rows = [
        figure_cells(row, lambda cell: cell.per_watt, " per W")
        + [ratio(row.cells[at], row.cells[reference]) for at in comparison.others]
        for row in rows_with_power(comparison)
    ]
    caption = "The same cases, divided by the power that their devices drew. The host and the network are not counted."
    caption += " A ratio is n/a unless both platforms have a figure." * any("n/a" in row for row in rows)
    return Table("Figures of merit per watt", [heading, *rows], caption=caption)


def winners(cases: list[Case], best: Case) -> list[str]:
    """Names the fastest case, and then those that it does not clearly beat, by the rule of the program's findings."""
    timed = sorted((case for case in cases if case.timed and case.fom), key=lambda case: -case.fom)
    pairs = math.comb(len(timed), 2)
    tied = [case for case in timed if case is best or not clear_lead(best, case, pairs, best.fom / case.fom)]
    names = (
        IMPLEMENTATIONS.get(implementation_of(case) or "") or case.option("placement") or case.comm for case in tied
    )
    return list(dict.fromkeys(names))


def winners_table(comparison: Comparison) -> Table:
    rows = [["problem", "platform", "fastest"]]
    for row in comparison.rows:
        for launch, cell in row.cells.items():
            names = winners(row.problem.cases[launch], cell.best) if cell.best else [cell.state]
            rows.append([row.problem.name, comparison.numbers[launch], "tie: " * (len(names) > 1) + ", ".join(names)])
    has_tie = any(row[-1].startswith("tie: ") for row in rows)
    caption = "In a tie none is clearly fastest. The first had the best median, and gives the figure of merit."
    return Table("What was fastest", rows, caption=caption * has_tie)


def speed_up_chart(comparison: Comparison, launch: str, rows: list[Row]) -> Bars | None:
    found = {row.problem.name: speed_up for row in rows if (speed_up := row.cells[launch].speed_up)}
    if launch in comparison.scores:
        found["score"] = comparison.scores[launch]
    if not found:
        return None
    numbers, undrawn = comparison.numbers, len(comparison.rows) - len(rows)
    return Bars(
        f"Speed-up of {numbers[launch]} over {numbers[comparison.reference]}",
        launch + " against " + comparison.reference,
        Axis("Speed-up (×)"),
        speed_up_caption(comparison, [launch])
        + f" The table has {text.count(undrawn, 'more problem')}." * (undrawn > 0),
        "×",
        {name: speed_up.value for name, speed_up in found.items()},
        {name: speed_up.interval for name, speed_up in found.items() if speed_up.interval},
        guide=1,
        has_summary=launch in comparison.scores,
        remarks={row.problem.name: f"weight {weight_text(comparison, row)}" for row in rows},
    )


def charts_of(comparison: Comparison, drawn: list[str]) -> list[Chart]:
    """`drawn` are the launches that get a chart of their speed-ups."""
    rows = sorted(comparison.rows, key=lambda row: row not in comparison.scored)[:MAX_PROBLEMS_DRAWN]
    speed_ups = (speed_up_chart(comparison, launch, rows) for launch in comparison.others if launch in drawn)
    charts: list[Chart] = [chart for chart in speed_ups if chart]
    subtitle = f"each platform's {which_case(comparison.implementation)}"
    for row in rows:
        cells = {f"{comparison.numbers[at]} {at}": cell for at, cell in row.cells.items()}
        rates = {name: cell.rate[0] for name, cell in cells.items() if cell.best}
        ranges = {name: cell.best.rate_range(cell.rate[0]) for name, cell in cells.items() if cell.best}
        caption = "Higher is better." + ERROR_BARS
        caption += "".join(f" {name}: {cell.state}." for name, cell in cells.items() if not cell.best)
        x = Axis(f"Figure of merit ({row.unit})")
        if len(rates) > 1:
            charts.append(Bars(f"Figure of merit: {row.problem.name}", subtitle, x, caption, row.unit, rates, ranges))
        if len(per_watt := {name: cell.per_watt for name, cell in cells.items() if cell.per_watt}) > 1:
            caption, x = "Higher is better. Only the devices' power is counted.", Axis(f"{row.unit} per watt")
            charts.append(Bars(f"Per watt: {row.problem.name}", subtitle, x, caption, f"{row.unit} per W", per_watt))
    return charts


def comparison_section(comparison: Comparison, drawn: list[str]) -> Section:
    section = Section(TITLE, notes=list(comparison.notes), are_tables_first=True)
    section.key = [
        line + ", the reference" * (launch == comparison.reference and bool(comparison.others))
        for launch, line in zip(comparison.numbers, comparison.key)
    ]
    if not comparison.rows:
        return section
    section.tables.append(merit_table(comparison))
    if comparison.others:
        section.findings = [score_sentence(comparison, launch) for launch in comparison.others]
        section.tables.append(speed_up_table(comparison))
    if rows_with_power(comparison):
        section.tables.append(per_watt_table(comparison))
    else:
        section.notes.append("There are no figures per watt, because no fastest case recorded its energy.")
    if comparison.implementation == "fastest":
        section.tables.append(winners_table(comparison))
    section.charts = charts_of(comparison, drawn)
    return section
