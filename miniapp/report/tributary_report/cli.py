"""The command line. Exit status: 2 for bad usage or input, 1 for a regression that `compare` found, else 0."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from pathlib import Path

from .compare import compare
from .portability import portability, print_portability
from .reading import ReportError, is_trace, parse_run, read_files, read_json
from .results import DRIFT
from .text import printable


def run_html(options: argparse.Namespace) -> int:
    runs, traces = read_files(options.files)
    for trace in map(read_json, options.trace):
        if not is_trace(trace):
            raise ReportError(f"{trace.path}: not a trace; give --trace a file that tributary --trace wrote")
        traces.append(trace)
    if options.output.resolve() in [Path(path).resolve() for path in [r.path for r in runs] + [t.path for t in traces]]:
        raise ReportError(f"-o {options.output} would overwrite an input; name another file")
    try:
        from . import page  # here, so that the other commands need only the standard library
    except ImportError as error:
        raise ReportError(
            f"html needs Matplotlib and Jinja2, but {sys.executable} says: {error}. Install them "
            f"({sys.executable} -m pip install matplotlib jinja2), or set TRIBUTARY_PYTHON to a Python that has them"
        ) from error
    sections = page.sections_of(runs, traces, options.timeline)
    try:
        images = page.draw_all(sections, options.figures, options.figure_format)
        options.output.write_text(page.page(options.title, runs, sections, images), encoding="utf-8", errors="replace")
    except OSError as error:
        raise ReportError(f"cannot write {error.filename or options.output}: {error.strerror}") from error
    print(f"Wrote {options.output}")
    return 0


def run_compare(options: argparse.Namespace) -> int:
    if not 0 <= options.drift <= 1e6:
        raise ReportError(f"--drift is {options.drift}; give a percentage from 0 to 1e6")
    old, new = parse_run(read_json(options.old)), parse_run(read_json(options.new))
    return compare(old, new, options.drift / 100, options.strict)


def run_portability(options: argparse.Namespace) -> int:
    print_portability(portability(read_files(options.files)[0]), options.cases)
    return 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tributary-report", description="Reads what tributary --json wrote.")
    commands = parser.add_subparsers(required=True, metavar="html|compare|portability")
    files = "results; PLATFORM=FILE names the platform"

    html = commands.add_parser("html", help="one self-contained page of findings, plots and provenance")
    html.add_argument("files", nargs="+", metavar="FILE", help=files)
    html.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html", help="the page to write")
    html.add_argument("--title", default="Tributary report", help="the page's heading")
    html.add_argument("--trace", action="append", default=[], metavar="FILE", help="a trace to draw; repeatable")
    html.add_argument("--timeline", action="append", default=[], metavar="ID", help="a traced case; repeatable")
    html.add_argument("--figures", type=Path, metavar="FOLDER", help="also save each figure here")
    html.add_argument("--figure-format", choices=["svg", "png"], default="svg", help="their format (default svg)")
    html.set_defaults(run=run_html)

    pair = commands.add_parser(
        "compare", help="exit 1 if a case is clearly slower or newly failed, or the new run was cut short"
    )
    pair.add_argument("old", metavar="OLD.json")
    pair.add_argument("new", metavar="NEW.json")
    drift = "the change to allow beyond the samples' spread (default %(default)g)"
    pair.add_argument("--drift", type=float, default=100 * DRIFT, metavar="PERCENT", help=drift)
    strict = "also exit 1 if a case vanished, is skipped, is not comparable or still fails"
    pair.add_argument("--strict", action="store_true", help=strict)
    pair.set_defaults(run=run_compare)

    figure = commands.add_parser("portability", help="each workload's performance portability over the platforms")
    figure.add_argument("files", nargs="+", metavar="FILE", help=files)
    figure.add_argument("--cases", action="store_true", help="also list every case")
    figure.set_defaults(run=run_portability)
    return parser


def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # batch jobs often run in an ASCII locale
    options = make_parser().parse_args(arguments)
    try:
        status = int(options.run(options))
        sys.stdout.flush()
        return status
    except OSError as error:
        print(
            f"tributary-report: error: cannot write the standard output: {error.strerror}", file=sys.stderr, flush=True
        )
        os._exit(2)  # Python would try again on leaving
    except ReportError as error:
        print(printable(f"tributary-report: error: {error}"), file=sys.stderr)
        return 2
