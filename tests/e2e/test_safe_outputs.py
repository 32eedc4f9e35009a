"""No output destroys an input or another output, and a case's files are replaced all together or not at all."""

import contextlib
import glob
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, PROGRAM, ROOT, command, execute, run, text_file

FIT = f"logreg --input {ROOT}/tests/data/admit.csv --label admit --intercept --fit --repeat 1"
TINY = "logreg --rows 100 --cols 2 --repeat 1"
TRAIN = "train --tables 2 --embedding-dim 4 --bag 1 --batch-size 4 --steps 1 --repeat 1 --comm mpi"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def processes_in(folder):
    """The ranks that run in this test's own folder."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder and (process / "exe").readlink() == PROGRAM:
                yield int(process.name)


def test_an_output_that_would_destroy_a_file_is_refused(tmp_path):
    execute(command(f"{FIT} --save-model model.json --json r.json.before-rerun"))
    text_file(tmp_path / "data.csv", "a,b / 1,2 / 3,5")
    for name in "x.npy", "f.means.npy", "lone.means.npy":
        np.save(name, np.eye(3))
    os.link("x.npy", "hard.u.npy")
    os.symlink("twice.u.npy", "twice.s.npy")
    os.symlink(".", "here")
    before = contents_of(tmp_path)
    shared, other_kind = "would be overwritten", "which is not a file that"
    for words, message in [
        (f"{FIT} --save-model n --predictions here/n", shared),
        (f"{FIT} --baseline r.json.before-rerun --json r.json", shared),
        (f"{TINY} --json s.json --csv s.json.before-rerun", shared),
        ("svd --input x.npy --vectors hard", shared),
        ("svd --input x.npy --vectors twice", shared),
        ("svd --input f.means.npy --vectors f", shared),
        ("svd --input x.npy --vectors lone", "would be taken for one of the files"),
        (f"{TINY} --csv data.csv", other_kind),
        (f"{TINY} --json model.json", other_kind),
        (f"{FIT} --predictions data.csv", other_kind),
        (f"{FIT} --save-model r.json.before-rerun", other_kind),
        ("accept --exclude-file data.csv", other_kind),
    ]:
        assert message in execute(command(words, limits=True), status=2).err, words
    assert contents_of(tmp_path) == before


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    text_file(tmp_path / "p.npy.partial", "mine")
    for predictions in "p.txt", "p.txt", "p.npy":
        files = f"--json j --csv c --rank-csv r --trace t --save-model m --predictions {predictions}"
        execute(command(f"{FIT} {files}"))
    assert sorted(os.listdir()) == ["c", "j", "m", "p.npy", "p.npy.partial", "p.txt", "r", "t"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_rerun_with_other_options_leaves_no_file_of_the_run_before(ranks):
    svd = "svd --rows 30 --cols 3 --repeat 1 --vectors f"
    run(f"{svd} --center", ranks)
    run(svd, ranks)
    assert sorted(glob.glob("*.npy*")) == ["f.s.npy", "f.u.npy", "f.vt.npy"]


def test_a_sweep_leaves_a_file_with_the_plain_name_alone(tmp_path):
    text_file(tmp_path / "out.npy", "mine")
    before = (tmp_path / "out.npy").read_bytes()
    run("embed -v 50 -n 1 -b 2 -d 3,4 --repeat 1 --output out.npy")
    assert (tmp_path / "out.npy").read_bytes() == before and len(glob.glob("out.embed.*.npy")) == 2


def test_a_dump_with_fewer_layers_removes_the_others():
    for layers in "3x2", "none":
        run(f"{TRAIN} --vocab 9 --dump d --layers {layers}")
    assert sorted(os.listdir()) == [f"d.{part}.npy" for part in ("b0", "ids", "labels", "tables", "w0")]


@pytest.mark.parametrize(("words", "ranks"), [("svd --rows 2 --vectors f --cols", 2), (f"{TRAIN} --dump d --vocab", 1)])
def test_a_full_disk_leaves_the_earlier_set(tmp_path, words, ranks):
    """The first files fit. The limit is above the 16 MiB of Open MPI 5's own files in shared memory."""
    execute(command(f"{words} 5", ranks))
    before = contents_of(tmp_path)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * 10**7, 2 * 10**7))

    line = command(f"{words} 1400000 --repeat 1 --warmup 0 --no-check", ranks)
    done = subprocess.run(line, preexec_fn=limit, capture_output=True, text=True, timeout=300)
    assert done.returncode == 2 and "File too large" in done.stderr
    assert contents_of(tmp_path) == before


def test_a_model_is_not_replaced_without_its_predictions(tmp_path):
    execute(command(f"{FIT} --save-model m"))
    before = contents_of(tmp_path)
    execute(command(f"{FIT} --l2 5 --save-model m --predictions /dev/full"), status=2)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("ranks", [1, 2])
def test_sigterm_while_saving_leaves_the_earlier_set(tmp_path, ranks):
    words = f"{TRAIN} --layers none --warmup 0 --no-check --dump d --vocab"
    execute(command(f"{words} 5"))
    before = contents_of(tmp_path)
    with subprocess.Popen(command(f"{words} 4e6", ranks), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("d.tables.npy.*.partial")):
            time.sleep(0.001)
        # A scheduler signals the ranks themselves. The launcher would take longer to pass it on than the save takes.
        for pid in processes_in(tmp_path):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
    assert process.returncode != 0 and contents_of(tmp_path) == before


def test_a_size_that_the_input_overrides_is_refused():
    assert "--rows 10 would be ignored" in run(f"{FIT} --rows 10", status=2).err
    run(f"{FIT} --rows 400")


def test_the_names_of_nccl_tests_take_the_last_value():
    flags = ["-b", "8", "-e", "8", "-n", "1", "-b", "2M", "--maxbytes", "2M"]
    out = execute([str(BUILD / "nccl-tests" / "all_reduce_perf"), *flags]).out
    assert [line.split()[0] for line in out.splitlines() if " float " in line] == ["2097152"]
