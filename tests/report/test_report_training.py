"""The bar of a training step, and its projection."""

from pytest import approx
from report_support import Page, case, reduction, report, runs_of, write
from tributary_report.training import step_projection, training

PHASES = {"lookup": 1e-3, "exchange": 0, "forward": 1e-3, "backward": 2e-3, "reduce": 0, "update": 1e-3}
SIZES = 2**10, 2**16, 2**22


def step(name="step", seconds=4e-3, **parameters):
    results = {"seconds_per_step": seconds, "phase_seconds": PHASES, "exchange_bytes": 3e6, "reduce_bytes": 3e5}
    parameters = {"schedule": "overlap", "placement": "table", **parameters}
    return case(name, 10 * seconds, workload="train", parameters=parameters, results=results, unused=["comm"])


def networks(path, **how):
    """On four ranks, each takes 10 µs and a byte a nanosecond."""
    cases = [reduction(size, 1e-5 + size / 1e9) for size in SIZES]
    for size in SIZES:
        own = {"parameters": {"pattern": "alltoall", "bytes": size}, "results": {"bytes": size}}
        cases.append(case(f"exchange/bytes={size}", 1e-5 + size / 1e9, workload="collective", **own))
    return write(path, cases, ranks=4, **how)


def test_the_schedules_of_one_problem_share_a_chart(tmp_path):
    cases = [step("serial", 5e-3, schedule="serial"), step("overlap"), step("other", tables=3)]
    first, second = training(runs_of(write(tmp_path / "a.json", cases))).charts
    assert first.rows == {"overlap": PHASES, "serial": PHASES} and first.marks == [4e-3, 5e-3]
    assert list(second.rows) == ["other"]


def test_the_projection_follows_its_stated_model(tmp_path):
    def curves(schedule):
        runs = runs_of(write(tmp_path / "a.json", [step(schedule=schedule)]), networks(tmp_path / "b.json"))
        return {line.label: dict(line.points) for line in step_projection(runs).charts[0].series}

    overlap, serial = curves("overlap"), curves("serial")
    assert overlap["weak, mpi"][1] == approx(100)
    assert serial["weak, mpi"][4] == approx(100 * 4 / (4 + 2 * 3.01 + 0.31))
    assert overlap["weak, mpi"][4] == approx(100 * 4 / (4 + 3.01 + (3.01 - 1)))
    assert overlap["strong, mpi"][4] == approx(100 * 1 / (1 + 0.76 + (0.76 - 0.25) + (0.31 - 0.25)))


def test_no_projection_without_an_all_to_all_on_devices_of_their_own(tmp_path):
    runs = runs_of(write(tmp_path / "a.json", [step()]), networks(tmp_path / "b.json", shared=True))
    section = step_projection(runs)
    assert not section.charts and "an all-to-all and an all-reduce" in section.notes[0]


def test_the_page_draws_both(tmp_path):
    files = write(tmp_path / "a.json", [step()]), networks(tmp_path / "b.json")
    assert report("html", *files, "-o", tmp_path / "page.html").returncode == 0
    figures = Page(tmp_path / "page.html").figures
    assert any("the real step" in figure and "backward" in figure for figure in figures)
    assert any("train scaling: a model" in figure for figure in figures)
