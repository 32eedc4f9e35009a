"""The generic and scaling scripts on a private one-node Slurm. Needs TRIBUTARY_TEST_SLURM=1, slurm-wlm and munge."""

import contextlib
import getpass
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import jsonschema
import pytest
from job_support import BUILD, ROOT, SCRIPTS, SMALL, clean_environment, execute

pytestmark = pytest.mark.skipif(os.environ.get("TRIBUTARY_TEST_SLURM") != "1", reason="set TRIBUTARY_TEST_SLURM=1")

CONFIGURATION = """\
ClusterName=loopback
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes={host} Default=YES State=UP
"""


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextlib.contextmanager
def daemon(environment, *command):
    process = subprocess.Popen(command, env=environment)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def slurm():
    """Runs a command against the private cluster."""
    with contextlib.ExitStack() as stack:
        # Not pytest's folder: a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        host, user = socket.gethostname().split(".")[0], getpass.getuser()
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, user=user, folder=folder, ports=free_ports())
        )
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        environment = clean_environment(
            SLURM_CONF=folder / "slurm.conf",
            TRIBUTARY_PROGRAM=BUILD / "tributary",
            TRIBUTARY_OPTIONS=" ".join(SMALL),
            PATH=os.environ["PATH"] + ":/usr/sbin",
            OMP_NUM_THREADS=1,
            OMPI_MCA_mpi_yield_when_idle=1,  # the node declares more CPUs than it may have
        )

        def run(*command, cwd=folder, **variables):
            return execute(*command, cwd=cwd, env={**environment, **variables})

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        # --force, since munged otherwise wants a socket that every user can reach.
        munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(daemon(environment, *munged))
        wait_until((folder / "munge.socket").exists, "munged")
        stack.enter_context(daemon(environment, "slurmctld", "-D"))
        stack.enter_context(daemon(environment, "slurmd", "-D"))
        wait_until(lambda: run("sinfo", "-h", "-o", "%t").stdout.strip() == "idle", "the node to be idle")
        yield run
        run("scancel", "--user", user)
        wait_until(lambda: not run("squeue", "-h").stdout, "the jobs to end")


def valid_results(path):
    results = json.loads(path.read_text())
    jsonschema.validate(results, json.loads((ROOT / "docs/results.schema.json").read_text()))
    return results


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("slurm-*.out"))


def test_a_job_runs_each_transport_and_makes_the_page(slurm, tmp_path):
    done = slurm(
        "sbatch", "--wait", "--parsable", "-n", 2, SCRIPTS / "slurm.sh", "transports", "--seed=5", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + logs(tmp_path)
    folder = tmp_path / "results" / f"tributary-{done.stdout.strip()}"
    for comm in ("mpi", "mpi-staged"):
        results = valid_results(folder / f"{comm}-2.json")
        assert results["complete"] and len(results["provenance"]["ranks"]) == 2
        seen = {(case["status"], case["parameters"]["comm"], case["parameters"]["seed"]) for case in results["cases"]}
        assert seen == {("passed", comm, 5)}
    assert "Bus bandwidth" in (folder / "report.html").read_text()


@pytest.mark.parametrize("kind", ["strong", "weak"])
def test_a_scaling_study(slurm, tmp_path, kind):
    command = [SCRIPTS / "scaling.sh", kind, 1, "--ntasks-per-node=3", "--wait"]
    done = slurm(*command, cwd=tmp_path, TRIBUTARY_TRANSPORTS="mpi")
    assert done.returncode == 0, done.stdout + logs(tmp_path)
    (folder,) = tmp_path.glob(f"results/{kind}-scaling-*/{kind}-scaling-1-*")
    runs = [valid_results(folder / f"mpi-{ranks}.json") for ranks in (1, 2, 3)]
    rows = [run["cases"][0]["results"]["rows"] for run in runs]
    assert rows == ([2000, 2000, 2000] if kind == "strong" else [2000, 4000, 6000])
    assert f"logreg: {kind} scaling" in (folder / "report.html").read_text()


def test_a_job_cut_off_by_its_time_limit_leaves_valid_results(slurm, tmp_path):
    cases = [("short", 3), ("endless", 1_000_000)]
    tables = [f'[[case]]\nname = "{name}"\nworkload = "logreg"\nrepeat = {repeat}\n' for name, repeat in cases]
    (tmp_path / "deck.toml").write_text("".join(tables))
    variables = {"TRIBUTARY_OPTIONS": "", "TRIBUTARY_TRANSPORTS": "mpi"}
    job = slurm("sbatch", "--parsable", SCRIPTS / "slurm.sh", "deck.toml", cwd=tmp_path, **variables).stdout.strip()
    path = tmp_path / f"results/tributary-{job}/mpi-1.json"
    wait_until(lambda: path.exists() and json.loads(path.read_text())["cases"], "the first case")
    # The shortest limit that sbatch takes is a minute, so bring the end forward.
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    wait_until(lambda: "JobState=TIMEOUT" in slurm("scontrol", "show", "job", job).stdout, "the time limit")
    results = valid_results(path)
    assert not results["complete"] and [(c["id"], c["status"]) for c in results["cases"]] == [("short", "passed")]
    assert slurm(BUILD / "tributary-report", "html", path, "-o", tmp_path / "page.html").returncode == 0
    assert "was cut short" in (tmp_path / "page.html").read_text()
