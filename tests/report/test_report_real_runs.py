"""The schema and the page, on what the program really writes."""

import json
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest
from report_support import BUILD, MARKUP, MPIEXEC, ROOT, Page, call, case, report, runs_of, tributary, write

SCHEMA = json.loads((ROOT / "docs/results.schema.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    deck = Path(__file__).with_name("every-status.toml")
    for ranks, more in ((1, []), (2, ["--trace", folder / "trace.json"])):
        done = tributary(ranks, "run", deck, "--json", folder / f"{ranks}.json", *more)
        assert "VERDICT FAILED" in done.stdout, done.stdout + done.stderr
    return folder


@pytest.fixture(scope="module")
def page(folder):
    done = report("html", *sorted(folder.glob("*.json")), "-o", folder / "page.html")
    assert (done.returncode, done.stderr) == (0, "")
    return Page(folder / "page.html")


@pytest.mark.parametrize("ranks", [1, 2])
def test_real_results_fit_the_schema(folder, ranks):
    results = json.loads((folder / f"{ranks}.json").read_text())
    jsonschema.validate(results, SCHEMA)
    assert {each["status"] for each in results["cases"]} == {"passed", "failed", "skipped", "unchecked"}
    workloads = {"logreg", "svd", "embed", "pipeline", "train", "allreduce"}
    assert {each["workload"] for each in results["cases"]} == workloads


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [({"added": 1}, True), ({"status": "fine"}, False), ({"efficiency": "1"}, False), ({"results": {}}, False)]
    + [({"status": "failed", "reason": "but it keeps its figure of merit"}, False)],
)
def test_the_schema_allows_added_keys_and_no_other_change(folder, change, is_valid):
    results = json.loads((folder / "1.json").read_text())
    results["cases"][0].update(change)
    assert jsonschema.Draft7Validator(SCHEMA).is_valid(results) == is_valid


@pytest.mark.parametrize("release", ["release-1", "release-2"])
def test_an_earlier_file_s_options_get_the_roles_that_the_program_gives_them(tmp_path, release):
    earlier = ROOT / "tests" / release
    done = call(
        *MPIEXEC,
        "-n",
        2,
        BUILD / "tributary",
        "run",
        "deck.toml",
        "--no-limits",
        "--json",
        tmp_path / "a.json",
        cwd=earlier,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    before, now = runs_of(str(earlier / "results.json"), str(tmp_path / "a.json"))
    for old, new in zip(before.cases, now.cases, strict=True):
        assert old.problem() == new.problem(), old.id
        assert "seed" in new.options and "seed" not in old.options
        for key in old.parameters.keys() & new.options.keys():
            old_file = old.options[key].file if key in old.options else ""
            assert (old.role_of(key), old_file) == (new.role_of(key), new.options[key].file), key


def test_the_program_records_the_comparison_that_the_report_would_compute(tmp_path):
    from tributary_report.transports import curves_of
    from tributary_report.winners import compare_curves

    words = "allreduce -b 1K -e 1M -f 8 --comm mpi,mpi-staged --repeat 12 --no-limits --json"
    assert tributary(2, *words.split(), tmp_path / "a.json").returncode == 0
    jsonschema.validate(json.loads((tmp_path / "a.json").read_text()), SCHEMA)
    (run,) = runs_of(str(tmp_path / "a.json"))
    (recorded,) = run.transport_comparisons
    computed = compare_curves(curves_of(run.cases), lambda each: each.comm)
    assert recorded.cases == computed.cases == set(run.cases)
    assert [(each.fastest, each.interval) for each in recorded.rankings] == [
        (each.fastest, each.interval and pytest.approx(each.interval)) for each in computed.rankings
    ]
    for comm in ("mpi", "mpi-staged"):
        assert vars(recorded.lines[comm]) == pytest.approx(vars(computed.lines[comm]), rel=1e-6, abs=0)


def test_findings_come_first_with_what_failed_or_was_skipped(page):
    headings = [attributes["id"] for tag, attributes in page.tags if tag == "h2"]
    assert headings[0] == "Findings" and headings[-1] == "Provenance"
    assert "FAILED: too-ill-conditioned" in page.text and "needs at least 64 ranks" in page.text


@pytest.mark.parametrize(
    "label",
    ["Bus bandwidth (GB/s)", "Time per all-reduce", "Streams per rank", "Rate (lookups/s)", "(flop/byte)"]
    + ["Parallel efficiency (%)", "Time since the step began", "Time per step", "train::update_rows"],
)
def test_each_plot_is_drawn(page, label):
    assert any(label in figure for figure in page.figures)


def test_the_page_is_self_contained_and_users_text_stays_text(page):
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert "script" not in {tag for tag, _ in page.tags}
    assert MARKUP in page.text and any(MARKUP in figure for figure in page.figures)


def test_figures_are_saved_and_a_cut_run_is_flagged(tmp_path):
    cases = [case(f"_x\x01/streams={n}", parameters={"streams": n}) for n in (1, 2)]
    files = [write(tmp_path / "a.json", cases, complete=False), write(tmp_path / "b.json", [], device="CPU")]
    done = report("html", *files, "-o", tmp_path / "page.html", "--figures", tmp_path / "f", "--figure-format", "png")
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "f/01-gain-against-streams.png").read_bytes().startswith(b"\x89PNG")
    page = Page(tmp_path / "page.html")
    assert "a.json was cut short" in page.text and "missing on [2]" in page.text and "_x?" in page.figures[0]


def test_the_page_does_not_replace_its_input(tmp_path):
    results = write(tmp_path / "a.json", [case("x")])
    done = report("html", results, "-o", results)
    assert done.returncode == 2 and "would overwrite an input" in done.stderr


def test_an_installed_copy_can_move_and_needs_no_source_or_build_tree(tmp_path):
    source, build, results = tmp_path / "source", tmp_path / "build", write(tmp_path / "a.json", [case("x")])
    shutil.copytree(ROOT / "miniapp/report", source / "report")
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(Report NONE)", "include(GNUInstallDirs)"]
    (source / "CMakeLists.txt").write_text("\n".join([*lines, "add_subdirectory(report)"]))
    without = call("cmake", "-S", source, "-B", tmp_path / "without", "-DCMAKE_DISABLE_FIND_PACKAGE_Python3=ON")
    assert without.returncode == 0 and "tributary-report: left out" in without.stdout
    call("cmake", "-S", source, "-B", build, f"-DPython3_EXECUTABLE={sys.executable}", check=True)
    call("cmake", "--install", build, "--prefix", tmp_path / "prefix", check=True)
    shutil.rmtree(source)
    shutil.rmtree(build)
    (tmp_path / "prefix").rename(tmp_path / "moved here")
    (tmp_path / "link").symlink_to(tmp_path / "moved here/bin/tributary-report")
    call(tmp_path / "link", "html", results, "-o", tmp_path / "page.html", check=True)
    assert "1 passed" in Page(tmp_path / "page.html").text


def test_the_shipped_study_is_of_todays_deck_and_gets_a_score():
    files = sorted((ROOT / "docs/study").glob("*.json"))
    for path in files:
        jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    answers = call(sys.executable, ROOT / "tests/expected.py", "check", ROOT / "inputs/portability.toml", *files)
    assert answers.returncode == 0, answers.stdout + answers.stderr
    done = report("portability", *files)
    assert done.returncode == 0, done.stderr
    assert " ".join(done.stdout.split()).count("geometric mean over 6 problems") == len(files) - 1 == 3
    gpus = report("portability", ROOT / "docs/study/h100.json", ROOT / "docs/study/h200.json").stdout
    assert "== Figures of merit per watt ==" in gpus and "not measured" not in gpus
