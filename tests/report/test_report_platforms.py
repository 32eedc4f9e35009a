"""Platforms side by side: the figures, the score, what is refused or withheld, and the files that are exported."""

import csv
import itertools
import json
import math
import re
import shutil
from xml.etree import ElementTree

import pytest
from pytest import approx
from report_support import MARKUP, ROOT, call, case, portability, row, runs_of, table, tributary, write

# isort: split
# report_support has put the package on the path.
from tributary_report import confidence
from tributary_report.compare import compare
from tributary_report.drawing import render
from tributary_report.history import files_in, read_history
from tributary_report.json_tree import ReportError
from tributary_report.page import draw_all, file_titles, sections_of
from tributary_report.platforms import libraries
from tributary_report.platforms.comparison import Choices, compare_platforms
from tributary_report.platforms.latex import escaped
from tributary_report.platforms.sizes import sizes, sweeps_of
from tributary_report.scaling import scaling

SPEED_UPS = "Speed-up over [1]"
ROLES = {"score-weight": {"role": "effort"}, "linalg": {"role": "variant"}, "variant": {"role": "variant"}}
OPTIONS = {"logreg": ROLES, "svd": ROLES}


def deck(gradient, spectrum, weight=None, watts=None):
    results = {"watts": watts}
    return [
        case("g", gradient, parameters={"variant": "fused"}, results=results),
        case("s", spectrum, workload="svd", parameters={"score-weight": weight}, results=results),
    ]


def platforms(folder, *cases, **members):
    """Files of the platforms A, B and so on. The last gets the `members`."""
    return [
        write(folder / f"{name}.json", own, device=name, options=OPTIONS, **(members if own is cases[-1] else {}))
        for name, own in zip("ABC", cases)
    ]


def test_figures_ratios_and_a_weighted_score(tmp_path):
    output = portability(*platforms(tmp_path, deck(1e-6, 1, 3, 100), deck(1e-6 / 16, 1, 3, 400)))
    assert table(output, "Figures of merit")[-2:] == ["logreg M rows/s 1.00 16.0", "svd rows/s 1.00 1.00"]
    # With no noise, the interval is the 3% by which two set-ups differ on a GPU. The score is the fourth root of 16.
    assert table(output, SPEED_UPS)[-3:] == [
        "logreg 1 16.0 15.5 to 16.5",
        "svd 3 1.00 0.971 to 1.03",
        "score 2.00 1.94 to 2.06",
    ]
    assert table(output, "Figures of merit per watt")[-2] == "logreg k rows/s per W 10.0 40.0 4.00"
    assert output.index("B (Cuda), 1 rank is 2.00 times as fast as [1] A") < output.index("==")


def test_the_interval_is_that_of_a_clear_lead_widened_by_the_variation_between_set_ups(tmp_path):
    runs = runs_of(*platforms(tmp_path, [case("x", 2, spread=0.02)], [case("x", 1, spread=0.03)]))
    low, high = confidence.clear_lead(runs[1].cases[0], runs[0].cases[0], 1)
    assert compare_platforms(runs, Choices()).scores[runs[1].launch].interval == approx(
        (low / 1.03, high * 1.03), rel=1e-4
    )
    for each in itertools.product((0.01, 1e-6), range(1, 21)):
        assert confidence.student_t_of_batches(*each) == approx(confidence.student_t(*each), rel=1e-5)


def test_one_sample_gives_no_interval(tmp_path):
    output = portability(*platforms(tmp_path, [case("x", 2)], [case("x", samples=1)]))
    assert table(output, SPEED_UPS)[-1] == "score 2.00 unknown: one sample" and "--repeat 10" in output


def test_the_reference_is_named_by_its_platform_file_or_number(tmp_path):
    files = platforms(tmp_path, deck(4, 4), deck(1, 1))
    for name in "new", files[1], "2":
        output = portability(files[0], f"new={files[1]}", "--reference", name)
        assert table(output, "Speed-up over [2]")[-1].startswith("score 0.250")
    for name, why in ("Z", "is none of the platforms"), ("Cuda", "fits several"):
        with pytest.raises(ReportError, match=why):
            portability(*files, "--reference", name)


def test_weights_come_from_the_deck(tmp_path):
    collective = case("c", workload="allreduce")
    output = portability(*platforms(tmp_path, [*deck(4, 9, 0), collective], [*deck(1, 1, 5), collective]))
    assert [line.split()[:2] for line in table(output, SPEED_UPS)[-4:]] == [
        *(["logreg", "1"], ["svd", "0"], ["allreduce", "0"], ["score", "4.00"])
    ]
    assert "give svd different weights; 0 is used" in output
    files = tmp_path / "A.json", tmp_path / "B.json"
    assert table(portability(*files, "--weight", "svd = 1"), SPEED_UPS)[-1].startswith("score 6.00")
    for typed, why in ("sdv=1", "these are: logreg, svd"), ("svd=nan", "such as train=2"), ("svd", "such as train=2"):
        with pytest.raises(ReportError, match=why):
            portability(*files, "--weight", typed)
    with pytest.raises(ReportError, match="x and y solve the same problem, but their score-weight is 1 and 2"):
        portability(*platforms(tmp_path, [case(n, parameters={"score-weight": w}) for n, w in (("x", 1), ("y", 2))]))


@pytest.mark.parametrize("status", ["failed", "skipped", "missing"])
def test_a_platform_cannot_raise_its_score_by_losing_a_problem(tmp_path, status):
    """A problem is missing from a run that was cut short."""
    gradient, spectrum = deck(1, 1)
    second = [gradient] if status == "missing" else [gradient, {**spectrum, "status": status}]
    output = portability(*platforms(tmp_path, deck(2, 2), second, complete=status != "missing"))
    assert f"has no score, because svd has no result on [2] ({status})" in output


def test_part_of_a_deck_is_scored_on_that_part(tmp_path):
    files = platforms(tmp_path, deck(2, 9), deck(1, 1)[:1])
    output = portability(*files)
    assert "is 2.00 times" in output and "mean over 1 of the 2 problems, without svd.\n" in output
    assert "The score leaves out svd: not run on [2]." in output and "svd 0 missing on [2]" in table(output, SPEED_UPS)
    assert "svd 0 missing on [2]" in table(portability(*files, "--reference", "2"), "Speed-up over [2]")
    with pytest.raises(ReportError, match=r"svd cannot be scored: not run on \[2\]"):
        portability(*files, "--weight", "svd=5")
    with pytest.raises(ReportError, match="give the results of two"):
        portability(files[0], "--weight", "svd=5")


def test_a_platform_that_changed_sizes_gets_no_score_and_alters_no_other_s(tmp_path):
    def sized(median, rows):
        changed = [case(name, median, workload=name, parameters={"rows": rows}) for name in ("logreg", "train")]
        return [*changed, case("s", workload="svd"), case("e", workload="embed")]

    files = platforms(tmp_path, sized(4, 10), sized(1, 5), sized(1, 10))
    output = portability(*files)
    differences = "logreg differs in rows: 10 / 5; train differs in rows: 10 / 5"
    assert f"B (Cuda), 1 rank has no score, because [1] and [2] ran different problems ({differences})" in output
    assert table(output, SPEED_UPS)[-1] == "score none 2.00 1.94 to 2.06" and "mean over 4 problems." in output
    with pytest.raises(ReportError, match="train rows=10 cannot be scored: .*train differs in rows"):
        portability(*files[:2], "--weight", "train=5")
    rest = portability(*files[:2], "--weight", "train=0", "--weight", "logreg=0")
    assert "is 1.00 times" in rest and "over 2 of the 4 problems, without logreg rows=10, train rows=10." in rest


def test_a_workload_s_weight_is_shared_among_its_problems(tmp_path):
    def weights(*typed):
        output = portability(*files, *(f"--weight={each}" for each in typed))
        return [line.split()[2] for line in table(output, SPEED_UPS)[-3:-1]]

    cases = [case(f"s{n}", workload="svd", parameters={"rows": n, "score-weight": n}) for n in (1, 3)]
    files = platforms(tmp_path, cases, list(cases))
    assert weights("svd=1") == ["0.25", "0.75"] and weights("svd=2", "svd rows=3=7") == ["2", "7"]
    with pytest.raises(ReportError, match="leave out that of svd"):
        weights("svd=2", "svd rows=3=7", "svd rows=1=7")


def test_a_score_of_one_implementation_names_it_and_what_it_lacks(tmp_path):
    files = platforms(tmp_path, deck(2, 9), deck(1, 1))
    for name in "portable", "tuned portable", "Tuned-Portable":
        output = portability(*files, "--implementation", name)
        assert "With the implementation 'tuned portable' alone, [2] B (Cuda), 1 rank is 2.00 times" in output
        assert "over 1 of the 2 problems, without svd." in output
    with pytest.raises(ReportError, match="svd cannot be scored: not timed with 'tuned portable'"):
        portability(*files, "--implementation", "portable", "--weight", "svd=2")


def test_no_winner_is_named_within_the_noise(tmp_path):
    close, clear = ([solved("portable", median), solved("vendor", 16.6), solved("plain", 99)] for median in (17, 20))
    assert table(portability(*platforms(tmp_path, close, clear)), "What was fastest")[-2:] == [
        "svd [1] tie: vendor, tuned portable",
        "svd [2] vendor",
    ]


def test_one_run_as_two_platforms_and_the_best_of_several_runs_get_notes(tmp_path):
    first, second = platforms(tmp_path, deck(1, 1), deck(1, 1))
    assert "[1] and [2] are the same run" in portability(first, first)
    assert "On [1], 2 files repeat cases, and the fastest" in portability(f"X={first}", f"X={second}")
    assert not re.search("same run|repeat cases", portability(first, second))


def test_a_name_that_the_shell_split_is_explained(tmp_path):
    (file,) = platforms(tmp_path, deck(1, 1))
    with pytest.raises(ReportError, match="use quotes: 'Big Vendor A=/"):
        portability(file, "Big", "Vendor", f"A={file}")
    with pytest.raises(ReportError, match="cannot read lost.json: No such file"):
        portability("lost.json", f"A={file}")


@pytest.mark.parametrize(
    ("members", "why"),
    [
        ({}, "the run measured no limits"),
        ({"shared": True}, "ranks shared"),
        ({"limits": {"read_gb_s": 1}}, "the data fit"),
    ],
)
def test_an_architectural_efficiency_of_n_a_has_a_reason(tmp_path, members, why):
    cases = [solved(path, 1, efficiency=None) for path in ("vendor", "plain")]
    caption = " ".join(table(portability(*platforms(tmp_path, cases, **members)), "Architectural efficiency"))
    assert f"On [1], an architectural efficiency is n/a because {why}" in caption


@pytest.mark.parametrize(
    ("source", "literal"),
    [
        ("case_run.cpp", f'"{libraries.FAILED_PROBE}'),
        ("case_run.cpp", f'{libraries.NOT_BUILT}");'),
        ("provenance.cpp", libraries.SLOW_OPENBLAS),
    ],
)
def test_the_program_still_writes_the_sentences_that_show_a_bad_library(source, literal):
    """No build under test lacks its library. If a sentence is reworded, libraries.py must match the old one too."""
    assert literal in (ROOT / "miniapp/run" / source).read_text()


def test_the_speed_up_figure_shows_weights_and_sets_its_values_in_a_column(tmp_path):
    chart = sections_of(runs_of(*platforms(tmp_path, deck(16, 1, 3), deck(1, 1, 3))), [], [])[0].charts[0]
    drawing = render(chart, "test", None, [])[0].decode()
    places = re.findall(r'(?:x="|translate\()([\d.]+)[^>]*>\d+ ×<', drawing)
    assert len(places) == 3 and len(set(places)) == 1 and drawing.count("fill: #d55e00") == 1
    assert re.findall(r">weight (\d)<", drawing) == ["1", "3"]


def test_saved_figures_of_one_title_are_named_by_platform_and_case(tmp_path):
    results = {"seconds_per_step": 1, "phase_seconds": {"lookup": 1}}
    cases = [case(f"t{n}", workload="train", parameters={"bag": n}, results=results) for n in (1, 2)]
    sections = sections_of(runs_of(*platforms(tmp_path, cases, list(cases))), [], [])
    titles = file_titles([chart for section in sections for chart in section.charts])
    assert len(set(titles)) == len(titles) and titles[0] == "Speed-up of [2] over [1]"
    assert "Where a training step's time went B (Cuda), 1 rank t2, mpi" in titles


def test_a_sweep_of_sizes_keeps_other_cases_apart_and_notes_the_ranks(tmp_path):
    def swept():
        names = {10: "g/rows=10", 20: "main", 40: "g/rows=40"}
        return [case(name, parameters={"rows": n}, results={"data_bytes": n}) for n, name in names.items()]

    runs = runs_of(*platforms(tmp_path, swept(), swept(), ranks=2))
    section = sizes(runs, sweeps_of(runs))
    curves = [(each.style, [size for size, _ in each.points]) for each in section.charts[0].series]
    assert curves == [("measured", [10, 40])] * 2 + [("points", [20])] * 2
    assert [row[3] for row in section.tables[0].rows[1:4]] == ["10", "20*", "40"]
    assert "The numbers of ranks differ" in section.notes[0]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_fit_the_width_of_an_article(tmp_path):
    def wide():
        ways = ({"linalg": "portable", "matrix-units": False}, {"linalg": "vendor"}, {"linalg": "kokkos-kernels"})
        return [
            case(f"{rows}-{n}", workload="pipeline", parameters={"components": rows, **way})
            for rows in (1_000_000, 2_000_000)
            for n, way in enumerate(ways)
        ]

    options = {"pipeline": {**ROLES, "matrix-units": {"role": "variant"}}}
    portability(*(write(tmp_path / f"{n}.json", wide(), options=options) for n in "abc"), "--latex", tmp_path / "a.tex")
    done = call("pdflatex", r"\documentclass{article}\begin{document}\input{a}\end{document}", cwd=tmp_path, input="")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_of_many_platforms_are_divided_by_columns(tmp_path):
    files = sorted((ROOT / "docs/study").glob("*.json")) * 2
    portability(*(f"p{n}={path}" for n, path in enumerate(files)), "--cases", "--latex", tmp_path / "a.tex")
    done = call("pdflatex", r"\documentclass{article}\begin{document}\input{a}\end{document}", cwd=tmp_path, input="")
    assert done.returncode == 0 and "Overfull \\hbox" not in done.stdout, done.stdout
    headings = re.findall(r"^problem & .*interval.*", (tmp_path / "a.tex").read_text(), re.MULTILINE)
    speed_ups = [re.findall(r"(\d)\{\]\} & 99\\% interval", heading) for heading in headings]
    assert len(speed_ups) > 1 and [int(n) for own in speed_ups for n in own] == list(range(2, len(files) + 1))


def test_different_decks_are_refused(tmp_path):
    def sized(rows):
        """The decks happen to have one of their three problems in common."""
        own = [case(workload, workload=workload, parameters={"rows": rows}) for workload in ("logreg", "svd")]
        return [*own, case("same", workload="embed")]

    files = platforms(tmp_path, sized(10), sized(20))
    with pytest.raises(ReportError, match=r"A.json and .*B.json are not runs of the same deck.*rows: 10 / 20"):
        portability(*files)
    lead = sections_of(runs_of(*files), [], [])[0]
    assert not lead.tables and not lead.charts and "not runs of the same deck" in lead.notes[0]


def test_unchecked_runs_and_different_commits_get_notes(tmp_path):
    first = write(tmp_path / "a.json", [case("x")], provenance={"commit": "1234567"})
    second = write(tmp_path / "b.json", [case("x", status="unchecked")], provenance={"commit": "89abcde-dirty"})
    output = portability(first, second)
    assert "On [2], 1 case ran unchecked" in output and "On [2], the program was built from modified sources" in output
    assert "The commits differ (1234567 on [1], 89abcde on [2])" in output
    longer = write(tmp_path / "c.json", [case("x")], provenance={"commit": "12345678"})
    assert "commits differ" not in portability(first, longer)


def solved(path, median, **members):
    rated = {"efficiency": 0.5, "limit": "fma_f64_gflop_s", **members}
    return case(f"s/linalg={path}", median, workload="svd", parameters={"linalg": path}, **rated)


NO_LIBRARY = {"limits": {"gemm_f64_gflop_s": 7, "fma_f64_gflop_s": 7}}
OLD_OPENBLAS = {"provenance": {"warnings": ["OpenBLAS runs its SSE3 kernels on this CPU"]}}


@pytest.mark.parametrize(
    ("vendor", "members", "architectural"),
    [
        ([solved("vendor", 1, status="failed")], {}, "50.0%"),
        ([solved("vendor", 1, status="skipped")], NO_LIBRARY, "withheld"),
        ([], {}, "50.0%"),
        ([solved("vendor", 9)], OLD_OPENBLAS, "withheld"),
    ],
)
def test_what_a_bad_vendor_library_would_inflate_is_withheld(tmp_path, vendor, members, architectural):
    sound = [solved("portable", 2), solved("vendor", 1)]
    files = platforms(tmp_path, sound, [solved("portable", 4), *vendor], **members)
    output = portability(*files, "--p3", tmp_path, "--csv", tmp_path / "all.csv")
    assert "svd tuned portable withheld 50.0% withheld" in table(output, "Application efficiency")
    assert f"svd tuned portable {architectural} 50.0% {architectural}" in table(output, "Architectural efficiency")
    assert table(output, SPEED_UPS)[-2:] == ["svd 1 withheld", "score none"]
    assert "has no score, because the speed-up of [1] on svd is withheld" in portability(*files, "--reference", "2")
    assert 'B (Cuda), 1 rank",tuned' not in (tmp_path / "01-svd.csv").read_text()
    assert not any(each["speed_up"] for each in csv.DictReader((tmp_path / "all.csv").open()))
    assert table(portability(*files, "--implementation", "portable"), SPEED_UPS)[-1].startswith("score 0.500")


def test_a_fallback_of_linalg_auto_withholds_the_ratio_but_a_lost_race_does_not(tmp_path):
    def auto(note):
        cases = [[{**solved(path, 1, notes=[note] * (path != "vendor")), "id": "s"}] for path in ("vendor", "portable")]
        return table(portability(*platforms(tmp_path, *cases)), SPEED_UPS)[-1]

    assert auto("--linalg auto took portable, since the vendor's dense path fails its probe") == "score none"
    assert auto("--linalg auto took portable: in a trial, it was faster").startswith("score 1.00")


def test_an_efficiency_without_the_limit_of_the_matrix_units_is_withheld(tmp_path):
    cases = [solved("portable", 1, results={"matrix_units": True}, efficiency=None), solved("plain", 2)]
    for each in cases:
        each["parameters"]["precision"] = "bf16"
    assert "svd plain withheld withheld" in portability(*platforms(tmp_path, cases))
    assert "withheld" not in portability(*platforms(tmp_path, cases, limits={"gemm_bf16_gflop_s": 9}))


def test_the_last_release_s_ids_of_train_still_match(tmp_path, capsys):
    def training(name, ranks, day, *ids):
        cases = [
            case(each, workload="train", parameters={"comm": each.partition("=")[2] or "mpi"}, efficiency=0.5)
            for each in ids
        ]
        return write(tmp_path / name, cases, ranks=ranks, provenance={"started": f"2026-01-0{day}T00:00:00Z"})

    one = training("one.json", 1, 1, "t")
    old = training("old.json", 2, 2, "t/comm=mpi", "t/comm=mpi-staged")
    new = training("new.json", 2, 3, "t", "t/comm=mpi-staged")
    assert row(portability(one, old), "train (t)") == "train (t) 50.0% 100.0% 50.0% / 100.0% 50.0% / 100.0%"
    assert [ranks for ranks, _ in scaling(runs_of(one, old)).charts[0].series[0].points] == [1, 2]
    assert compare(runs_of(old), runs_of(new), 0.05, is_strict=True) == 0
    assert capsys.readouterr().out.endswith("2 within noise\n")
    assert sorted(len(each.entries) for each in read_history(tmp_path, files_in(tmp_path)).all_series) == [1, 2, 2]


def test_the_csv_has_unrounded_figures_and_users_text_stays_text(tmp_path):
    files = platforms(tmp_path, deck(1, 3), deck(1 / 7, 3, watts=2))
    portability(files[0], f"@SUM(A1);+1={files[1]}", "--csv", tmp_path / "a.csv")
    *rows, score = [each for each in csv.DictReader((tmp_path / "a.csv").open()) if "SUM" in each["platform"]]
    assert rows[0]["platform"] == "'@SUM(A1);+1, 1 rank" and score["reference"] == "A (Cuda), 1 rank"
    assert [float(rows[0][key]) for key in ("fom", "speed_up", "fom_per_watt")] == approx([7, 7, 3.5])
    assert (score["table"], float(score["speed_up"])) == ("score", approx(math.sqrt(7)))
    for flag in "--csv", "--latex":
        with pytest.raises(ReportError, match="would overwrite"):
            portability(files[0], flag, files[1])


def test_latex_prints_users_text_as_it_is(tmp_path):
    assert escaped("\\input{x} 5% $_#&~^\n") == (
        r"\textbackslash{}input\{x\} 5\% \$\_\#\&\textasciitilde{}\textasciicircum{}?"
    )
    assert escaped("[1]* --a<|>!`''") == r"{[}1{]}{*} -{}-a\textless{}\textbar{}\textgreater{}!{}`'{}'"
    files = platforms(tmp_path, deck(2, 2), deck(1, 1), complete=False)
    portability(files[0], f"{MARKUP}={files[1]}", "--latex", tmp_path / "a.tex")
    floats = re.findall(r"\\begin\{table\}.*?\\end\{table\}", (tmp_path / "a.tex").read_text(), re.S)
    assert r"score &  & 2.00 & 1.94 to 2.06 \\" in floats[1]
    assert all(escaped(MARKUP) in each and "the run was cut short" in each for each in floats)


def test_a_saved_figure_has_its_own_key_and_caveats(tmp_path):
    runs = runs_of(*platforms(tmp_path, [solved("plain", 1), solved("vendor", 1)]))
    cases = [solved("plain", 2, status="unchecked"), solved("vendor", 1)]
    runs += runs_of(write(tmp_path / "b.json", cases, options=OPTIONS, device=MARKUP, provenance={"commit": "1234567"}))
    sections = [section for section in sections_of(runs, [], []) if section.title == "Implementations"]
    (saved,) = draw_all(sections, runs, "svg", "test")[1].values()
    drawing = ElementTree.fromstring(saved)
    words = " ".join(" ".join(drawing.itertext()).split())
    places = re.findall(r"translate\((\S+) (\S+)\)\">Measured by", saved.decode())
    assert [0 <= float(x) < 20 and 0 < float(y) < float(drawing.get("viewBox").split()[3]) for x, y in places] == [True]
    for part in "Dashed lines", "[1] A (Cuda), 1 rank", f"[2] {MARKUP}", "On [2], 1 case ran unchecked", "(1234567)":
        assert part in words


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A folder with a deck, and its results on two ranks."""
    folder = tmp_path_factory.mktemp("real")
    (folder / "deck.toml").write_text(
        "[defaults]\nrepeat = 2\nno-limits = true\nnccl-shared-gpu = true\n"
        "[[case]]\nworkload = 'svd'\ncols = 8\nmemory-share = [1e-6, 4e-6]\n"
        "[[case]]\nworkload = 'train'\nvocab = 50\nbatch-size = 8\nlayers = '4'\nsteps = 1\nscore-weight = 3\n"
    )
    done = tributary(2, "run", folder / "deck.toml", "--json", folder / "a.json")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def test_the_deck_s_weight_reaches_the_score(real):
    assert table(portability(real / "a.json", real / "a.json"), SPEED_UPS)[-2].startswith("train 3 1.00")


def test_a_baseline_matches_cases_sized_by_memory_and_the_last_release_s_ids(real):
    results = json.loads((real / "a.json").read_text())
    (training,) = [each for each in results["cases"] if each["id"] == "train"]
    training["id"] += "/comm=" + training["parameters"]["comm"]
    (real / "old.json").write_text(json.dumps(results))
    done = tributary(2, "run", real / "deck.toml", "--baseline", real / "old.json")
    assert done.returncode in (0, 1) and "FOM train " in done.stdout and "baseline has no" not in done.stdout


def test_throughput_is_plotted_against_the_size_that_a_share_of_the_memory_gave(real):
    memory = json.loads((real / "a.json").read_text())["provenance"]["ranks"][0]["memory_bytes"]
    (run,) = runs = runs_of(str(real / "a.json"))
    sharers = 2 if run.shared or run.provenance["kokkos"]["backend"] in ("Serial", "OpenMP") else 1
    (series,) = sizes(runs, sweeps_of(runs)).charts[0].series
    for share, each, (size, rate) in zip((1e-6, 4e-6), run.cases[:2], series.points, strict=True):
        assert size == each.results["rows"] * 8 * 8 / 2 == approx(share * memory / sharers, rel=0.01)
        assert rate == each.work["flops"] / each.median


def test_cases_sized_by_memory_are_listed_by_size_and_not_scored(tmp_path):
    def filled(rows):
        return [*deck(1, 1), case("big", parameters={"memory-share": 0.5, "rows": rows}, results={"data_bytes": rows})]

    output = portability(*platforms(tmp_path, filled(4000), filled(7000)))
    assert table(output, "Throughput against size")[-1] == "logreg [2] 50% 7,000 7 kB 1.00 rows/s 0.971 to 1.03"
    assert "over 2 problems" in output and "missing" not in output
